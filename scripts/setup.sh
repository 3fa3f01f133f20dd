# The set-up that scripts/run and scripts/test share. They set $root, the checkout, and source this.
# shellcheck shell=bash

venv=$root/.venv

say() { echo "setup: $*" >&2; }

# Shows a command's output only if it fails. Standard input and output belong to `uniclip`.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return
    echo "$output" >&2
    return 1
}

# Installs those of the named Debian packages that are missing.
install_packages() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get)
    if ! command -v apt-get >/dev/null; then
        say "this is not Debian, so make sure that you have the equivalents of: $*"
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    say "installing with apt: ${missing[*]}"
    # One unreachable source fails the update, but need not fail the install.
    quietly "${apt[@]}" update || true
    quietly "${apt[@]}" install --yes --no-install-recommends -o DPkg::Lock::Timeout=120 \
        "${missing[@]}" && return
    say "that failed; as root, run: apt-get install ${missing[*]}"
    return 1
}

find_python() {
    local python
    for python in python3 /usr/bin/python3 python3.{11..15}; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    return 1
}

create_venv() {
    local python
    find_python >/dev/null || install_packages python3 python3-venv
    if ! python=$(find_python); then
        say "Python 3.11 or newer is needed; install it and try again"
        return 1
    fi
    "$python" -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
    say "creating $venv"
    quietly "$python" -m venv --clear "$venv"
}

pip_install() { quietly "$venv/bin/python" -m pip install --use-pep517 "$@"; }

install_pysqlcipher3() {
    local python=$venv/bin/python packages=(libsqlcipher-dev)
    "$python" -c 'import pysqlcipher3.dbapi2' 2>/dev/null && return
    "$python" -c 'import sys; sys.exit(sys.version_info >= (3, 13))' || return
    command -v gcc >/dev/null || packages+=(gcc libc6-dev)
    [[ -f $("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]] ||
        packages+=(python3-dev)
    install_packages "${packages[@]}" || return
    say "building pysqlcipher3"
    pip_install --editable "$root[pysqlcipher3]"
}

install_project() {
    local extra=$1
    install_packages libsodium23
    "$venv/bin/python" -m pip --version &>/dev/null || create_venv
    say "installing UniClip Actors and its ${extra:+$extra }requirements into $venv with pip"
    pip_install --editable "$root${extra:+[$extra]}"
    install_pysqlcipher3 ||
        say "pysqlcipher3 does not build here, so its fork sqlcipher3 serves; the files are the same"
    quietly "$venv/bin/python" -m compileall -q "$root/uniclip_actors"
}

# Installs the project, with the extra named if any, unless that was done for this setup.cfg.
set_up() {
    local extra=${1-} wanted
    local stamp=$venv/installed${extra:+-$extra}
    # An editable install holds the checkout's path, so a moved checkout needs a new one.
    wanted=$root$(<"$root/setup.cfg")
    [[ -x $venv/bin/python && -f $stamp && $(<"$stamp") == "$wanted" ]] && return
    (
        # Two first runs at once would build in the same folder.
        if command -v flock >/dev/null; then flock 9; fi
        [[ -x $venv/bin/python && -f $stamp && $(<"$stamp") == "$wanted" ]] && exit
        install_project "$extra"
        # Any extra includes the plain install.
        echo "$wanted" | tee "$venv/installed" >"$stamp"
    ) 9<"$root/setup.cfg"
}
