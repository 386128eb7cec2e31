# Sourced by each protocol's run.sh, whose arguments are OUTPUT_FOLDER ENGINE [WORD...]: fills the folder with
# the protocol's inputs, moves there, and defines helpers.
# shellcheck shell=bash
set -euo pipefail

if (($# < 2)); then
  echo "Usage: $0 OUTPUT_FOLDER ENGINE [WORD...], where the engine is mdgpu or mpirun -np 2 mdgpu.mpi, say" >&2
  exit 2
fi
inputs=$(realpath "$(dirname "$0")")
engine=()
for word in "${@:2}"; do # A relative path would not survive the move.
  if [[ $word == [!/]*/* && -f $word ]]; then word=$PWD/$word; fi
  engine+=("$word")
done

mkdir -p "$1"
cd "$1"
if [[ . -ef $inputs ]]; then
  echo "Choose an output folder other than the protocol's own" >&2
  exit 2
fi
cp "$inputs"/*.in .
for file in system.parm7 system.rst7; do xz --decompress --stdout --force "$inputs/$file"* >"$file"; done
latest=system.rst7

# stage NAME: runs NAME.in from the latest coordinates, which are also the reference for positional restraints.
stage() {
  echo "== $1 (at $SECONDS s)"
  "${engine[@]}" -O -i "$1.in" -p system.parm7 -c "$latest" -ref "$latest" \
    -o "$1.out" -r "$1.ncrst" -x "$1.nc" -inf "$1.info"
  latest=$1.ncrst
}

# average NAME QUANTITY: the mean that ends NAME.out.
average() {
  sed -n '/A V E R A G E S/,/R M S/p' "$1.out" | grep -F -m 1 " $2 " | sed "s/.*$2 *= *\([^ ]*\).*/\1/"
}

# summarise: what the stages that every protocol has came to.
summarise() {
  echo "== Summary (at $SECONDS s)"
  awk '$1 == "NSTEP" { getline; last = $2; if (!seen++) first = $2 }
       END { printf "Minimisation: from %.5g to %.5g kcal/mol\n", first, last }' minimise.out
  echo "Production: $(average produce 'TEMP(K)') K, $(average produce Density) g/cm^3 on average"
}
