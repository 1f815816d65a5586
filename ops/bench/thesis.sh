#!/usr/bin/env bash
# Reruns the thesis's comparison and experiments into comparison/. Finished runs are not repeated.
set -euo pipefail
corpora=$1 lexicons=$2
stimmung=.venv/bin/stimmung
thesis=(--lexicon "$lexicons/zurich.tsv" --auto-lexicon "$lexicons/auto-kiritchenko.tsv")
methods=(-m fast,hu-liu,taboada,musto,jurek,kolchyna,gamon,mohammad,guenther)
swaps=()
for name in sentiws polarity-clues auto-blair-goldensohn auto-kiritchenko auto-pca auto-rao-mincut; do
    swaps+=(--swap-lexicon "$lexicons/$name.tsv")
done

$stimmung compare "$corpora"/{potts,sb10k}/parsed "${methods[@]}" -o comparison/parsed "${thesis[@]}" \
    --without all --classifier all "${swaps[@]}"
$stimmung compare "$corpora"/{potts,sb10k} "${methods[@]}" -o comparison/raw "${thesis[@]}" \
    --without normalization --weak "$corpora/unlabelled/de-2020.jsonl"
$stimmung compare "$corpora"/{potts,sb10k} "${methods[@]}" -o comparison/defaults
