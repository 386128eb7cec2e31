#!/usr/bin/env bash
# The hydration free energy of methanol, from a ladder of 12 windows. The analysis needs alchemlyb.
#
#     run.sh OUTPUT_FOLDER mdgpu
#     run.sh OUTPUT_FOLDER mpirun -np 2 mdgpu.mpi
# shellcheck source=inputs/protocol.sh
source "$(dirname "$0")/../protocol.sh"

stage equilibrate

echo "== windows (at $SECONDS s)"
"${engine[@]}" -O -i windows.in -p system.parm7 -c "$latest" -o window.out -r window.ncrst \
  --lambdas 0,0.1,0.18,0.25,0.32,0.4,0.5,0.63,0.76,0.87,0.95,1

echo "== Summary (at $SECONDS s)"
analyse=$(command -v mdgpu-free-energy) || analyse=$inputs/../../tools/mdgpu_free_energy.py
"$analyse" window.out.*
