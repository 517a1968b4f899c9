#!/bin/sh
# Starts this pod's FluxMQ on the file that brokerconfig wrote for it, and keeps the broker's copy current.
set -eu

# @START_CHECKS@

require_programs fluxmq awk base64 cat date gzip md5sum mkdir mkfifo mv rm sed sleep sort sync tr wget
[ -n "${POD_IP:-}" ] || require_programs hostname cut

pod=${POD_NAME:-${HOSTNAME:-$(hostname)}}
wanted=${0%/*}/$pod.yaml
secrets=${0%/*}-secrets
work=${TMPDIR:-/tmp}/brokerconfig
file=$work/fluxmq.yaml
ip=${POD_IP:-$(hostname -i | cut -d ' ' -f 1)}
case $ip in *:*) address="[$ip]" ;; *) address=$ip ;; esac

# Raft listens on the pod's DNS name, and the broker exits unless that leads here. A DNS cache may still have
# the address of the pod before. The name in full is in /etc/hosts, so with that the broker asks no server.
full_name=$(hostname -f 2>/dev/null) || full_name=''
case $full_name in "$pod".*.svc.*) ;; *) full_name='' ;; esac

# As process 1, a shell ignores any signal that it does not trap.
trap 'exit 143' TERM INT
require_writable "$work"
rm -rf "$work"
mkdir -m 700 "$work"

setting() { sed -n "s/^# $1=//p" "$work/taken"; }

# Makes $work/filled of the wanted file. Fails while that, or a secret that it refers to, has not arrived.
fill() {
  cat "$wanted" >"$work/taken" 2>/dev/null || return 1
  sed -e "s/^\(    bind_addr: \"\)\$(POD_IP)/\1$address/" \
    -e "${full_name:+s/^\\( *bind_addr: \"\\)${full_name%.svc.*}.svc:/\\1$full_name:/}" \
    "$work/taken" >"$work/filling" || return 1
  # All other text is quoted, so no value can pass for a reference. Base64 is valid YAML for any bytes.
  for entry in $(sed -n 's/.*: ${brokerconfig:\([0-9a-f]*\)}$/\1/p' "$work/taken" | sort -u); do
    value=$(cat "$secrets/$entry" 2>/dev/null) || return 1
    encoded=$(printf %s "$value" | base64 | tr -d '\n')
    printf 's|: ${brokerconfig:%s}$|: !!binary "%s"|\n' "$entry" "$encoded" >"$work/edit" || return 1
    sed -i -f "$work/edit" "$work/filling" || return 1
  done
  mv "$work/filling" "$work/filled"
}

# FluxMQ keeps a stored queue as it is, whatever its file says. So the fields in the "# stored" comments
# are put into its store while it is down, and every other field and queue is left alone.
amend_queues() {
  [ -f "$store" ] || return 0
  amended=$(awk '
    FNR == 1 { pass++ }
    pass == 1 {
      if ($1 == "#" && $2 == "stored") {
        value = $0
        sub(/^# stored [^ ]+ [^ ]+ /, "", value)
        amended["\"" $3 "\",", $4] = value
      }
      next
    }
    skipping { if ($0 ~ /^      \]/) skipping = 0; next }
    {
      field = $1
      gsub(/[":]/, "", field)
      path = ""
      if ($0 ~ /^      "/) path = section = field
      if ($0 ~ /^        "[A-Za-z]+": /) path = section "." field
      if (path == "Name") queue = $2
    }
    pass == 2 { if (path == "Replication.Enabled" && $2 ~ /^true/) replicated[queue] = 1; next }
    {
      # The definition of a replicated queue belongs to Raft, which would put it back.
      if (!((queue, path) in amended) || (queue in replicated)) { print; next }
      skipping = $0 ~ /\[$/
      print substr($0, 1, index($0, ":")) " " amended[queue, path] (skipping || $0 ~ /,$/ ? "," : "")
    }
  ' "$work/taken" "$store" "$store")
  [ "$amended" != "$(cat "$store")" ] || return 0
  # On a full volume a write can be cut short and still report success, so it is read back.
  if printf '%s\n' "$amended" >"$store.amended" && sync "$store.amended" &&
    [ "$(cat "$store.amended")" = "$amended" ] && mv "$store.amended" "$store"; then
    sync "${store%/*}"
    echo "Amended the stored definitions of queues."
  else
    rm -f "$store.amended" || true
    echo "The stored definitions of queues stay as they were: $store cannot be replaced. Is the volume full?"
  fi
}

# Not with `timeout`, whose watcher would be left to the broker, which reaps nobody.
request() {
  wget -q -Y off -O /dev/null "$@" &
  for pause in 0.05 0.2 0.75 1 1; do
    sleep $pause
    kill -0 $! || break
  done
  kill $!
  wait $!
}

# A reload applies the file, so the operator asks for one only when this number on its own queue is new.
# The number is odd while etcd has no quorum.
announce_change() {
  number=$(($(date +%s) % 1000000000 * 2))
  [ "$standing" = quorum ] || number=$((number + 1))
  request --header 'Content-Type: application/json' \
    --post-data "{\"name\": \"brokerconfig\", \"config\": {\"maxMessageSize\": $number}}" \
    "http://$admin/fluxmq.queue.v1.QueueService/UpdateQueue"
}

# A reload reads the principals' password files too.
password_sums() {
  sed -n 's/^ *[a-z]*_secret_file: "\(.*\)"$/\1/p' "$work/taken" | while read -r path; do md5sum "$path"; done
}

# A reload lists the keys in which the copy differs from the file that the broker started on. Those that
# are added here thus tell the operator what the admin port does not: the stored queues, whether this
# node's etcd has a quorum, and the change number that goes with both.
keep_current() {
  round=0 seen_file='' seen_store='' queues='' announced='' number=''
  while kill -0 $$ 2>/dev/null; do
    round=$((round + 1)) standing=quorum
    [ -z "$etcd" ] || request "http://$etcd/readyz" 2>/dev/null || standing=alone
    now=$(md5sum "$wanted" 2>/dev/null)
    [ "$now" = "$seen_file" ] || ! fill || seen_file=$now
    state="$standing $seen_file $(password_sums 2>/dev/null)"
    now=$(md5sum "$store" 2>/dev/null)
    if [ "$state $now" != "$announced" ]; then
      announce_change 2>/dev/null || number=''
      # The number is in the store too.
      now=$(md5sum "$store" 2>/dev/null)
      announced=${number:+$state $now}
    fi
    [ "$now" = "$seen_store" ] || { queues=$(gzip -c <"$store" | base64 | tr -d '\n') && seen_store=$now; }
    {
      cat "$work/filled" &&
        printf '      %s: "%s"\n' key_file "$queues" ca_file "$standing $round" server_ca_file "$number"
    } >"$file.next" && mv "$file.next" "$file"
    sleep 1
  done
}

# @AWAIT_VOLUME@

fill || echo "Waiting for $wanted and its secrets. The status of the BrokerCluster says why."
until fill; do sleep 1; done
require_writable "$(setting data)"
await_volume "$(setting volume)"
store=$(setting data)/queue/config/queues.json
etcd=$(setting etcd)
admin=$(setting admin)
amend_queues

# The broker starts on a pipe, and the copy takes its place once the broker has opened it. That is done
# before it can read to the end, since a reload that found the pipe would wait for ever.
mkfifo "$file"
(
  set +e
  {
    cat "$work/filled" >"$file.next" && mv "$file.next" "$file"
    sed '$s/cert_file: /cert_file: started-/' "$work/filled"
  } >"$file"
  keep_current
) &

exec fluxmq --config "$file"
