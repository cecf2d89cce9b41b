# Installs what `uv run` cannot: uv itself and, on Debian and Ubuntu, a C++ compiler for PyMaxflow and the
# libraries of Qt and OpenGL. Source it, so that it can put uv on this shell's PATH: `. ./setup.sh`.
# Arguments name further Debian packages.

vesselwall_setup() {
    if command -v apt-get >/dev/null; then
        local missing="" package sudo=""
        for package in g++ python3-venv fonts-dejavu-core libdbus-1-3 libegl1 libegl-mesa0 libfontconfig1 libgl1 \
            libgl1-mesa-dri libglib2.0-bin libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 \
            libxkbcommon-x11-0 "$@"; do
            dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q "ok installed" || missing="$missing $package"
        done
        if [ -n "$missing" ]; then
            [ "$(id -u)" = 0 ] || sudo=sudo
            $sudo sh -c "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing" || return
        fi
    fi
    if ! uv --version >/dev/null 2>&1; then
        [ -x .uv/bin/uv ] || { python3 -m venv .uv && .uv/bin/pip install --quiet uv; } || return
        export PATH="$PWD/.uv/bin:$PATH"
    fi
}

vesselwall_setup "$@"
