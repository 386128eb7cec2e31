#!/usr/bin/env bash
# The pKa of a capped lysine in implicit solvent, from four replicas that exchange their pH.
#
#     run.sh OUTPUT_FOLDER mdgpu
# shellcheck source=inputs/protocol.sh
source "$(dirname "$0")/../protocol.sh"

stage minimise

echo "== titrate (at $SECONDS s)"
for ph in 9.5 10.1 10.7 11.3; do
  sed "s/solvph=7/solvph=$ph/" titrate.in >"ph$ph.mdin"
  echo "-i ph$ph.mdin -p system.parm7 -c $latest -cpin cpin.in"
done >groupfile
"${engine[@]}" -O -ng 4 -groupfile groupfile -rem 4

echo "== Summary (at $SECONDS s)"
# State 0 of lysine has the proton, and state 1 lacks it.
awk '$1 == "Residue" { ++count[$6]; bare[$6] += $4 }
     END { for (ph in count)
             printf "pH %5.2f: %2.0f%% deprotonated, so the pKa is %.2f\n", ph, 100 * bare[ph] / count[ph],
                    ph + log((count[ph] - bare[ph] + 0.5) / (bare[ph] + 0.5)) / log(10) }' cpout.00? | sort -nk 2
