# Certified training by interval bound propagation (Jia et al., 2019).
_target_: synshield.defenses.ibp.IBP
kappa: ${recipe:0.8}  # final weight of the worst-case loss
ramp: ${recipe:0.5}  # share of training over which kappa and the swaps grow from 0
smoothing: ${recipe:2}  # rounds of averaging each starting word vector with those of its synonyms
count_power: ${recipe:0.7}  # in that average, a word weighs its count to this power
rare_count: ${recipe:0}  # before that, a word seen n times has its vector scaled by n / (n + rare_count)
width_penalty: ${recipe:0.0}  # weight of the distance from each clean margin down to its bound
word_dropout: ${recipe:0.0}  # share of words deleted from each training batch
distillation: ${recipe:0.0}  # share of each label that an n-gram teacher's soft label replaces
splicing: ${recipe:0.0}  # share of texts replaced by pieces of two, which the teacher alone labels
