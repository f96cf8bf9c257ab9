#!/bin/sh
# Installs the Debian packages that a make target needs, or names them when not run as root.
#
#   scripts/setup.sh package|demo|go|test|e2e|bench

set -eu

build="gcc libc6-dev make cmake"
example="$build pkg-config libcurl4-openssl-dev libjansson-dev libmsgpack-dev nginx python3"
e2e="gcc libc6-dev python3-venv nginx iproute2 mount openssl valgrind"

case "${1-}" in
    package) packages="$build dpkg-dev file" ;;
    demo) packages="$example" ;;
    go) packages="$build golang-go" ;;
    test) packages="$example $e2e dpkg-dev file g++ git golang-go ninja-build shellcheck" ;;
    e2e) packages="$e2e" ;;
    bench) packages="$e2e pkg-config libmsgpack-dev" ;;
    *) echo "usage: $0 package|demo|go|test|e2e|bench" >&2; exit 2 ;;
esac

if [ "$1" != e2e ] && ! command -v cargo >/dev/null; then
    echo "Rust 1.88 or later is needed, and cargo was not found: see https://rustup.rs" >&2
    exit 1
fi
if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian. Going on, in the hope that it has the likes of: $packages" >&2
    exit 0
fi

# What is installed under another name counts, such as libcurl with another TLS library.
# shellcheck disable=SC2016
installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package} ${Provides}\n' |
    sed -n 's/^installed //p' | tr -s ', ' '\n' |
    sed 's/^libcurl-dev$/libcurl4-openssl-dev/')
missing=$(echo "$packages" | tr ' ' '\n' | sort -u | grep -vxF "$installed" | xargs)
if [ -z "$missing" ]; then
    exit 0
fi

if [ "$(id -u)" != 0 ]; then
    echo "Some packages are missing. Install them and try again:" >&2
    echo "    sudo apt-get install --no-install-recommends $missing" >&2
    exit 1
fi

# Debian would start nginx on port 80, now and at each boot, unless the machine has a policy of
# its own. The demo and the tests run theirs on loopback.
hold_nginx=false
if [ ! -e /usr/sbin/policy-rc.d ] && echo "$missing" | grep -qw nginx; then
    hold_nginx=true
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    trap 'exit 1' HUP INT TERM
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
fi

echo "Installing $missing"
export DEBIAN_FRONTEND=noninteractive
apt-get -qq update
# shellcheck disable=SC2086
apt-get -qq -o DPkg::Lock::Timeout=120 install --no-install-recommends $missing

if $hold_nginx; then
    update-rc.d nginx disable
fi
