#!/usr/bin/env bash
# Gaussian accelerated MD of alanine dipeptide in implicit solvent.
#
#     run.sh OUTPUT_FOLDER mdgpu
# shellcheck source=inputs/protocol.sh
source "$(dirname "$0")/../protocol.sh"

stage minimise
stage adapt
stage produce

echo "== Summary (at $SECONDS s)"
# PyReweighting wants the boost over kT, the step and the boost, for each frame.
awk '$1 != "#" { print ($7 + $8) / (0.001987 * 300), $2, $7 + $8 }' gamd.log >weights.dat
awk '{ sum += $3; squares += $3 * $3 }
     END { printf "Boost: mean %.2f kcal/mol, deviation %.2f, from %d frames in weights.dat\n",
                  sum / NR, sqrt(squares / NR - (sum / NR) ^ 2), NR }' weights.dat
