#!/usr/bin/env bash
# Test in a throwaway environment. Needs uv.
#   bare       the tests, or those named after it, with no extras, on pandas 3
#   oldest     the tests with all extras, on the oldest dependencies that we declare
#   installed  the demo from a wheel, read-only and with no cache folder, and from a git URL
set -euo pipefail
cd "$(dirname "$0")/.."
checkout="$PWD"
scratch="$(mktemp -d)"
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
export OPENBLAS_NUM_THREADS=1
uv venv --quiet --python "${PYTHON:-python3}" "$scratch/env"
install() { uv pip install --quiet --compile-bytecode --python "$scratch/env" "$@"; }
run_tests() { "$scratch/env/bin/pytest" -q -n auto --dist loadfile "$@"; }

case "${1:-}" in
bare)
    install -e '.[test]' 'pandas>=3'
    run_tests "${@:2}"
    ;;
oldest)
    install --resolution lowest-direct -e '.[all,test]'
    run_tests
    ;;
installed)
    uv build --quiet --wheel --out-dir "$scratch"
    install "$scratch"/*.whl
    cd "$scratch"
    # Files in place of the cache folders keep root out too, which permissions do not.
    find env/lib/*/site-packages/genestats -name __pycache__ -prune -print | while read -r cache; do
        rm -r "$cache" && touch "$cache"
    done
    chmod -R a-w env
    env -u NUMBA_CACHE_DIR HOME=/dev/null XDG_CACHE_HOME=/dev/null env/bin/genestats demo
    chmod -R u+w env
    rm -r env/lib/*/site-packages/genestats
    install --reinstall-package genestats "genestats @ git+file://$checkout"
    env/bin/genestats demo
    ;;
*)
    echo "usage: $0 bare|oldest|installed" >&2
    exit 2
    ;;
esac
