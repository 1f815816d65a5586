#!/usr/bin/env bash
# Reruns the thesis's comparison and experiments into comparison/. Finished runs are not repeated.
set -euo pipefail
corpora=$1 lexicons=$2
stimmung=.venv/bin/stimmung
thesis=(--lexicon "$lexicons/zurich.tsv" --auto-lexicon "$lexicons/auto-kiritchenko.tsv")
swaps=()
for name in sentiws polarity-clues auto-blair-goldensohn auto-kiritchenko auto-pca auto-rao-mincut; do
    swaps+=(--swap-lexicon "$lexicons/$name.tsv")
done

$stimmung compare "$corpora"/{potts,sb10k}/parsed -o comparison/parsed "${thesis[@]}" \
    --without all --classifier all "${swaps[@]}"
$stimmung compare "$corpora"/{potts,sb10k} -o comparison/raw "${thesis[@]}" \
    --without normalization --weak "$corpora/unlabelled/de-2020.jsonl"
$stimmung compare "$corpora"/{potts,sb10k} -o comparison/defaults
