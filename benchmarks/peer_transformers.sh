#!/bin/bash
# `guided` and `auto` beside TextAttack's PWWS: peer_transformers.sh OUTPUT_FOLDER [CASE...]
# Export AG, IMDB and MR as docs/results.md defines them. PEER_OPTIONS go to peer.py.
# TextAttack takes minutes on each case, and far longer on IMDB.
set -eu
output=$1 && shift
wanted="$*"
sst2="victim=hf victim.name=distilbert/distilbert-base-uncased-finetuned-sst-2-english"
tuned="model=bert trainer.max_epochs=1"

compare() {
  if [[ -z $wanted || " $wanted " == *" $1 "* ]]; then
    echo "$1"
    python "$(dirname "$0")/peer.py" --searches pwws --ours guided,auto --peer-seconds 7200 \
      ${PEER_OPTIONS---float32} --output "$output/$1.json" "${@:2}"
  fi
}

compare mr $MR $sst2 samples=100
compare mr_roberta $MR $tuned model.name=FacebookAI/roberta-base dataset.max_train=4000 \
  optimizer.lr=2e-5 samples=100
compare ag $AG $tuned model.name=distilbert/distilbert-base-uncased dataset.max_train=14000 \
  dataset.validation_fraction=0.01 samples=100
compare imdb ${IMDB/embeddings.path=*/} $sst2 'victim.classes=[neg,pos]' samples=20
