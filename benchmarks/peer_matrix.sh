#!/bin/bash
# Every comparison with TextAttack in docs/performance.md: peer_matrix.sh OUTPUT_FOLDER [CASE...]
# Export AG, IMDB and DBPEDIA as docs/results.md defines them, and VECTORS as a file of synonym
# vectors. PEER_OPTIONS go to peer.py.
set -eu
output=$1 && shift
greedy=gsa,pwws,textfooler
every=$greedy,ga,iga,pso
minilm="model=bert model.name=sentence-transformers/all-MiniLM-L6-v2 dataset.max_train=2400
  dataset.validation_fraction=0.003 trainer.max_epochs=1 optimizer.lr=2e-4"

# name, searches, TextAttack's seconds for each, keys
compare() {
  if [[ -z $wanted || " $wanted " == *" $1 "* ]]; then
    echo "$1"
    python "$(dirname "$0")/peer.py" ${PEER_OPTIONS:-} --output "$output/$1.json" \
      --searches "$2" --peer-seconds "$3" "${@:4}"
  fi
}
wanted="$*"

compare ag_cnn $greedy 40 $AG
compare ag_cnn_populations ga,iga,pso 20 $AG
for model in lstm bilstm; do
  compare ag_$model gsa,pwws,ga,iga,pso 14 $AG model=$model
  compare ag_${model}_textfooler textfooler 40 $AG model=$model
done
compare ag_cnn_sem $greedy 12 $AG defense=sem
compare ag_cnn_8_candidates $greedy 12 $AG threat.candidates=8
compare ag_cnn_50_candidates pwws,textfooler 12 $AG synonyms.path="$VECTORS" threat.candidates=50 \
  threat.delta=1.0
compare ag_cnn_one_text $every 1 $AG samples=1
compare dbpedia_cnn $greedy 12 $DBPEDIA
compare imdb_cnn $greedy 12 $IMDB samples=200
compare imdb_bilstm pwws,textfooler 16 $IMDB model=bilstm dataset.max_train=5000 samples=200
compare ag_tfidf $every 3 --tfidf $AG dataset.max_train=10000 samples=300
compare ag_minilm $every 8 $AG $minilm samples=100
