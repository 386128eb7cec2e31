#!/usr/bin/env bash
# Metadynamics along the phi of alanine dipeptide in implicit solvent. Needs PLUMED; see docs/plumed.md.
#
#     run.sh OUTPUT_FOLDER mdgpu
# shellcheck source=inputs/protocol.sh
source "$(dirname "$0")/../protocol.sh"

stage minimise
stage produce

echo "== Summary (at $SECONDS s)"
awk '$1 != "#!" { ++count; positive += $2 > 0 }
     END { printf "Phi: positive in %.0f%% of %d samples in COLVAR\n", 100 * positive / count, count }' COLVAR
echo "For the free energy, run: plumed sum_hills --hills HILLS --mintozero"
