#!/bin/sh
# The readiness probe of a broker whose port is open: has it caught up?
# The operator tells by an annotation, which it renews while the broker lags.
set -u

annotation=${0%/*}-pod/readiness
state=${TMPDIR:-/tmp}/brokerconfig.readiness
# After this many seconds with no news the operator counts as down, and must not keep the pod unready.
lapse=60

is_ready() {
  said='' since='' earlier=''
  read -r said <"$annotation"
  case $said in caught-up*)
    # The file outlasts the container, and the next one must not find its minute used up.
    [ ! -s "$state" ] || true >"$state"
    return 0
    ;;
  esac
  # The uptime, since the clock may be set.
  IFS=. read -r now _ </proc/uptime
  [ ! -f "$state" ] || read -r since earlier <"$state"
  if [ -z "$since" ] || [ "$said" != "$earlier" ] || [ "$since" -gt "$now" ]; then
    since=$now
    echo "$since $said" >"$state"
  fi
  [ $((now - since)) -ge $lapse ]
}

# It looks for as long as the chart's period, so that the answer comes without delay though probes are rare.
tries=${1:-25}
until is_ready; do
  tries=$((tries - 1))
  if [ $tries -le 0 ]; then
    echo "The operator has not yet seen this broker catch up"
    exit 1
  fi
  sleep 0.2
done
