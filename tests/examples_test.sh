#!/usr/bin/env bash
# Runs the protocols in inputs/ with every stage cut short, and checks their summaries.
# Usage: examples_test.sh ENGINE [WORD...]
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$(dirname "$0")"/../inputs/{protocol.sh,chignolin,umbrella,gamd,constant-ph,metadynamics} "$work"
sed -i -E 's/nstlim=[0-9]+/nstlim=30/; s/maxcyc=[0-9]+/maxcyc=60/; s/ntpr=[0-9]+/ntpr=10/; s/ig=-1/ig=1/; s/numexchg=[0-9]+/numexchg=8/' "$work"/*/*.in

# within PATTERN LOW HIGH: the number that follows PATTERN in the latest log.
within() {
  local value
  value=$(grep -oP "$1"' \K-?[0-9.]+' "$work/log") || true
  if ! awk -v x="$value" -v low="$2" -v high="$3" 'BEGIN { exit !(x != "" && x >= low && x <= high) }'; then
    echo "After '$1' came '$value', not a number from $2 to $3" >&2
    exit 1
  fi
}

# So soon the water is still cold, and as thin as tleap left it.
for protocol in chignolin umbrella; do
  "$work/$protocol/run.sh" "$work/output of $protocol" "$@" | tee "$work/log"
  within 'Minimisation: .* to' -30000 -5000
  within 'Production:' 40 300
  within 'Production: .* K,' 0.6 1.1
done
within 'Phi: mean' -120 -80

"$work/umbrella/exchange.sh" "$work/windows" "$@" | tee "$work/log"
within 'Windows 2 and 3:' 25 100

sed -i -E 's/(ntave|ntwx|ntcmdprep|ntebprep)=[0-9]+/\1=10/g; s/(ntcmd|nteb)=[0-9]+/\1=20/g' "$work"/gamd/*.in
sed -i 's/nstlim=30/nstlim=300/' "$work/gamd/produce.in"
"$work/gamd/run.sh" "$work/boosted" "$@" | tee "$work/log"
within 'Boost: .* from' 30 30

sed -i 's/numexchg=8/numexchg=500/' "$work/constant-ph/titrate.in"
"$work/constant-ph/run.sh" "$work/titrated" "$@" | tee "$work/log"
within 'pH 10.10: .* is' 10 10.8

if [[ -v PLUMED_KERNEL ]]; then
  sed -i 's/nstlim=30/nstlim=300/' "$work/metadynamics/produce.in"
  "$work/metadynamics/run.sh" "$work/hills" "$@" | tee "$work/log"
  within 'Phi: .* of' 3 3
fi
