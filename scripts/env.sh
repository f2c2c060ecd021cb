# shellcheck shell=bash
# What all scripts share. Source it.

# Everything that is downloaded or built lives here, and is kept between checkouts.
export DJ_SQL_HOME=${DJ_SQL_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/dj-sql}
[[ $DJ_SQL_HOME == /* ]] || DJ_SQL_HOME=$PWD/$DJ_SQL_HOME
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$DJ_SQL_HOME/target}

# cargo goes by the times on files, and would take another checkout's newer build for this one's.
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# A release archive and the packaged crate have this file too, but no workspace to build.
if [[ -d $checkout/udfs ]] &&
    [[ ! -e $CARGO_TARGET_DIR/checkout || $(<"$CARGO_TARGET_DIR/checkout") != "$checkout" ]]; then
    mkdir -p "$CARGO_TARGET_DIR"
    rm -rf {"$CARGO_TARGET_DIR","$DJ_SQL_HOME/worker-target"}/*/.fingerprint/dj-sql-*
    echo "$checkout" >"$CARGO_TARGET_DIR/checkout"
fi

# FFmpeg and NASM, once install-media has run. The tests expect these, whatever else is installed.
export PATH=$DJ_SQL_HOME/media-bin:$PATH

# worker_cargo COMMAND [ARGUMENT...] runs cargo on the model worker, once install-models has run.
#
# Building, testing and linting share one profile, so that tch's C++ is compiled once. The
# arithmetic is all in libtorch, so optimising the rest further would only lengthen the build.
worker_cargo() {
    LIBTORCH=$DJ_SQL_HOME/libtorch cargo "$1" --package dj-sql-torch --release \
        --target-dir "$DJ_SQL_HOME/worker-target" \
        --config profile.release.opt-level=1 \
        --config profile.release.package.torch-sys.opt-level=0 \
        "${@:2}"
}
