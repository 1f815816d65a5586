#!/usr/bin/env bash
# Reruns the neural methods' figures into comparison/, with a process and a core for each corpus.
set -euo pipefail
corpora=$1 lexicons=$2
export OMP_NUM_THREADS=1
attentions=positional-attention,lexicon-attention,context-attention

run() {
    local compare=(.venv/bin/stimmung compare "$corpora/$1") output=comparison/neural/$1
    "${compare[@]}" -o "$output/defaults" -m yessenalina,rae,mv-rnn,rntn,severyn,baziotis,lba1,lba2
    "${compare[@]}" -o "$output/embeddings" -m rae,rntn,severyn,baziotis,lba1,lba2 \
        --vectors hf:deepset/gbert-base --embeddings all --without polarity
    "${compare[@]}" -o "$output/attention" -m lba1,lba2 --without $attentions
    "${compare[@]}" -o "$output/thesis" -m lba1,lba2 --vectors hf:deepset/gbert-base \
        --lexicon "$lexicons/auto-kiritchenko.tsv" --without polarity
}

run potts &
potts=$!
run sb10k
wait $potts
