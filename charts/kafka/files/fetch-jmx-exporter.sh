# Takes the jar's URL and SHA-256. A copy stays on the volume, so that a restart needs no network.
jar=/opt/jmx-exporter/agent.jar kept=/data/jmx-exporter.jar
matches() { [ -f "$1" ] && [ "$(sha256sum <"$1" | cut -c -64)" = "$2" ]; }
fail() { echo "$*" >&2 && exit 1; }

if matches $kept "$2"; then exec cp $kept $jar; fi
if command -v curl >/dev/null; then curl -fsSL -m 120 -o $jar "$1"; else timeout 120 wget -q -O $jar "$1"; fi ||
  fail "Cannot download the JMX exporter; set metrics.jmx.url to a mirror, or metrics.jmx.image and path"
matches $jar "$2" || fail "The download does not have metrics.jmx.sha256; correct that, or metrics.jmx.url"
# A full disk must not stop the pod here.
cp $jar $kept || rm -f $kept
