# The operator quotes this line in the status.
cannot_start() {
  echo "Cannot start: $*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

require_programs() {
  missing=''
  for program; do has "$program" || missing="${missing:+$missing, }$program"; done
  [ -z "$missing" ] ||
    cannot_start "the image has no $missing on its PATH; set the container's image to one that has, or correct PATH"
}

# The directory itself, or else the closest one above it that this user can see.
existing_parent() {
  directory=$1
  case $directory in /*) ;; *) directory=$PWD/$directory ;; esac
  until [ -d "$directory/" ]; do directory=${directory%/*}; done
  echo "${directory:-/}"
}

# Busybox's `test` knows nothing of access control lists, so `touch` has the last word.
require_writable() {
  directory=$(existing_parent "$1")
  [ -w "$directory" ] || touch -c "$directory" 2>/dev/null ||
    cannot_start "its user cannot write to $1; mount a volume there, and set the pod's securityContext.fsGroup"
}
