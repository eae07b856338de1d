#!/usr/bin/env bash
# Install, upgrade or remove the skitter service. Running it again is safe.
set -euo pipefail

usage() {
  cat <<'TEXT'
Usage: sudo systemd/install.sh [OPTIONS]

  --dry-run         Show what would be done, and change nothing.
  --undo            Remove the service and bring back the vendor's software and boot settings.
  --from SOURCE     A wheel, or a URL such as git+https://HOST/skitter. Default: the clone that this is in.
  --robot NAME      spiderpi or minipupper2. Default: minipupper2 if its esp32-proxy service is there.
  --user NAME       Who may command the robot. Default: whoever called sudo.
  --python PROGRAM  Python 3.14, with its headers and venv, for the service. Default: one of its own,
                    which uv downloads. The system's Python is left alone.
  --root FOLDER     Work on the system under FOLDER. Nothing is started, and apt is not run.

Example: sudo systemd/install.sh --dry-run
TEXT
}

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

dry_run=false undo=false operator=${SUDO_USER:-} python= root= robot= from=
while (($#)); do
  case $1 in
    --from | --robot | --user | --python | --root) [[ -n ${2:-} ]] || fail "$1 needs a value" ;;&
    --dry-run) dry_run=true ;;
    --undo) undo=true ;;
    --from) from=$2 && shift ;;
    --robot) robot=$2 && shift ;;
    --user) operator=$2 && shift ;;
    --python) python=$2 && shift ;;
    --root) root=$(realpath -- "$2") && root=${root%/} && shift ;;
    -h | --help) usage && exit ;;
    *) fail "unknown option $1; see --help" ;;
  esac
  shift
done

here=$(dirname -- "$(realpath -- "$0")")
units=$root/etc/systemd/system
power_rule=$root/etc/polkit-1/rules.d/50-skitter.rules
old_power_rule=$root/etc/polkit-1/localauthority/50-local.d/50-skitter.pkla
home=$root/opt/skitter
# What was switched off or taken out, for --undo.
disabled_units=$home/disabled-units
serial_console=$home/serial-console
boot=$root/boot/firmware
[[ -f $boot/config.txt ]] || boot=$root/boot

PYTHON_VERSION=3.14
BEGIN='# begin skitter'
END='# end skitter'
BOOT_SETTINGS="$BEGIN
[pi4]
dtoverlay=disable-bt
[pi5]
dtparam=uart0=on
[all]
enable_uart=1
dtparam=i2c_arm=on
$END"
CONFIG='# Settings of the skitter service. After a change: sudo systemctl restart skitter'
SPIDERPI_CONFIG='robot = "spiderpi"

# The board is found at each start. To skip the search, name it: pi5, pi4 or pi4-old.
# board = "pi5"

# The robot stands but does not walk until skitter calibrate has found how its IMU is mounted.'
# The vendor's programs that open the servo port, and its key script, whose long press erases the Wi-Fi
# settings. Their units' names differ between images, so they are also found by what they run.
VENDOR_PROGRAMS='^ExecStart=.*[/ ](SpiderPi|joystick|hw_button_scan)\.py'
SPIDERPI_RIVALS=(spiderpi.service hw_button_scan.service hciuart.service serial-getty@ttyAMA0.service)
# The vendor's gait, and the two units that would start it again.
MINIPUPPER2_RIVALS=(robot.service web-controller.service restart_joy.service)
NEXT='On a new robot, go on with skitter doctor and skitter calibrate: see docs/first-steps.md.'
reboot_needed=false

run() {
  echo "+ ${*@Q}" | sed -E "s/'([-A-Za-z0-9_=./+:]+)'/\1/g"
  $dry_run || "$@"
}

# For what makes sense only on the running system.
live() {
  [[ -n $root ]] || run "$@"
}

unit_files() {
  systemctl ${root:+"--root=$root"} "$@"
}

switch_unit() {
  run systemctl ${root:+"--root=$root"} --quiet "$@"
}

# put FILE TEXT: whole or not at all, since half a boot file would stop the Pi from starting.
put() {
  [[ -f $1 && $(<"$1") == "$2" ]] && return
  echo "+ write $1"
  diff --new-file --unchanged-line-format= --old-line-format='    - %L' --new-line-format='    + %L' \
    -- "$1" <(printf '%s\n' "$2") || true
  [[ $1 == "$boot"/* ]] && reboot_needed=true
  $dry_run && return
  mkdir -p -- "$(dirname -- "$1")"
  printf '%s\n' "$2" >"$1.new"
  sync -- "$1.new"
  mv -- "$1.new" "$1"
}

copy() {
  cmp -s -- "$1" "$2" || run install -D -m 644 -- "$1" "$2"
}

own_boot_settings() {
  sed "/^$BEGIN\r\?$/,/^$END\r\?$/d" -- "$boot/config.txt"
}

is_right_python() {
  [[ $("$1" --version 2>/dev/null) == "Python $PYTHON_VERSION."* ]]
}

choose_robot() {
  local folder found=spiderpi
  for folder in "$root"/{etc,lib,usr/lib}/systemd/system; do
    [[ ! -e $folder/esp32-proxy.service && ! -L $folder/esp32-proxy.service ]] || found=minipupper2
  done
  robot=${robot:-$found}
  [[ $robot =~ ^(spiderpi|minipupper2)$ ]] || fail "unknown robot $robot; choose spiderpi or minipupper2"
  [[ $robot == spiderpi || $found == minipupper2 ]] ||
    fail "there is no esp32-proxy.service; install the vendor's mini_pupper_2_bsp first"
}

check_system() {
  [[ -n $root || $EUID == 0 ]] || $dry_run || fail "run it with sudo, or with --dry-run"
  [[ -f $boot/config.txt && -f $boot/cmdline.txt ]] ||
    fail "no config.txt and cmdline.txt in $root/boot/firmware or $root/boot: this is not a Raspberry Pi's system"
  $undo && return
  [[ -n $from || -f $here/../setup.cfg ]] || fail "this is not in a clone; name skitter's wheel or git URL with --from"
  [[ -z $from || $from == *://* || ($from == *.whl && -f $from) ]] || fail "--from $from is neither a wheel nor a URL"
  choose_robot
  [[ -z $python ]] || is_right_python "$python" ||
    fail "$python is not Python $PYTHON_VERSION; leave out --python, and one is downloaded"
  [[ -z $operator ]] || cut -d: -f1 -- "$root/etc/passwd" | grep -xF -- "$operator" >/dev/null ||
    fail "there is no user $operator"
}

# Neither robot's system has this version, in apt or otherwise.
download_python() {
  local link=$home/python/bin/python$PYTHON_VERSION
  if ! is_right_python "$link"; then
    run python3 -m venv --clear "$home/uv"
    run "$home/uv/bin/pip" install --quiet --constraint "$here/../constraints.txt" uv
    run env "UV_PYTHON_BIN_DIR=${link%/*}" \
      "$home/uv/bin/uv" python install --quiet --no-cache --install-dir "$home/python" "$PYTHON_VERSION"
    run rm -rf -- "$home/uv"
  fi
  # A venv made through the link would look for the standard library beside the link.
  python=$(realpath --canonicalize-missing -- "$link")
}

install_program() {
  # vqf and RPi.GPIO are built from source on a Pi. polkit lets the service power off.
  local packages=(g++ polkitd python3-venv) extras=
  [[ $robot != spiderpi ]] || extras='[pi]'
  [[ $from != git+* ]] || packages+=(git)
  if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u) != installed ]]; then
    live apt-get update
    live apt-get install --yes "${packages[@]}"
  fi
  [[ -n $python ]] || download_python
  local source=$home/source pip=("$home/venv/bin/pip" install --quiet) wanted=$from$extras
  # pip 23 refuses a git URL that has no host.
  [[ $from != *://* ]] || wanted="skitter$extras @ ${from/#git+file:\/\/\//git+file://localhost/}"
  if [[ -z $from ]]; then
    # Built from a copy, so that no file of root's is left in the clone.
    run rm -rf -- "$source"
    run mkdir -p -- "$source"
    run cp -r -- "$here"/../{controller,hal,policies,sim_training,skitter,systemd,tools} \
      "$here"/../{setup.cfg,pyproject.toml,constraints.txt,README.md,LICENSE} "$source"
    run chmod -R u=rwX,go=rX -- "$source"
    wanted=$source$extras
  fi
  [[ ! -f $units/skitter.service ]] || live systemctl stop skitter.service
  [[ -x $home/venv/bin/pip ]] && is_right_python "$home/venv/bin/python" ||
    run "$python" -m venv --clear "$home/venv"
  run "${pip[@]}" --constraint "$here/../constraints.txt" "$wanted"
  # Unless it comes from a folder, pip keeps an installed copy that has the same version number.
  [[ -z $from ]] || run "${pip[@]}" --force-reinstall --no-deps "$wanted"
  run rm -rf -- "$source"
  run mkdir -p -- "$root/usr/local/bin"
  run ln -sfn /opt/skitter/venv/bin/skitter "$root/usr/local/bin/skitter"
}

install_account() {
  local accounts=$root/etc/sysusers.d/skitter.conf
  put "$accounts" "$(<"$here/skitter.sysusers")${operator:+$'\n'm $operator skitter}"
  run systemd-sysusers ${root:+"--root=$root"} skitter.conf
  copy "$here/skitter.rules" "$power_rule"
}

free_the_buses() {
  put "$boot/config.txt" "$(own_boot_settings)"$'\n'"$BOOT_SETTINGS"
  put "$root/etc/modules-load.d/skitter.conf" i2c-dev
  local words word kept=() removed=()
  read -ra words <"$boot/cmdline.txt" || true
  for word in "${words[@]}"; do
    if [[ $word =~ ^console=(serial0|ttyAMA0|ttyS0)(,|$) ]]; then removed+=("$word"); else kept+=("$word"); fi
  done
  if ((${#removed[@]})); then
    put "$serial_console" "${removed[*]}"
    put "$boot/cmdline.txt" "${kept[*]}"
  fi
}

share_the_proxy() {
  local addition=$units/esp32-proxy.service.d/skitter.conf
  # Restarting the proxy now would throw every leg to its centre at full speed.
  cmp -s -- "$here/esp32-proxy.conf" "$addition" || reboot_needed=true
  copy "$here/esp32-proxy.conf" "$addition"
  copy "$here/minipupper2.conf" "$units/skitter.service.d/minipupper2.conf"
  copy "$here/skitter.pkla" "$old_power_rule"
}

stop_rivals() {
  local unit list entry
  list=$(cat -- "$disabled_units" 2>/dev/null || true)
  for unit in $(printf '%s\n' "$@" | sort -u); do
    [[ $(unit_files is-enabled "$unit" 2>/dev/null) == enabled ]] || continue
    # Disabling a unit that is a link deletes the link, so only its target can enable it again.
    entry=$(readlink -- "$units/$unit") && [[ $entry == /* ]] || entry=$unit
    list=$(printf '%s\n' "$list" "$entry" | sort -u | grep .)
    put "$disabled_units" "$list"
    live systemctl stop "$unit"
    switch_unit disable "$unit"
  done
}

install_all() {
  # The steps that can fail for want of a network come first, while the vendor's software still works.
  install_program
  install_account
  local found settings=$SPIDERPI_CONFIG
  [[ $robot == spiderpi ]] || settings="robot = \"$robot\""
  [[ -e $root/etc/skitter/config.toml ]] || put "$root/etc/skitter/config.toml" "$CONFIG"$'\n'"$settings"
  if [[ $robot == spiderpi ]]; then
    free_the_buses
    mapfile -t found < <(grep -lsE -- "$VENDOR_PROGRAMS" "$root"/{etc,lib,usr/lib}/systemd/system/*.service)
    stop_rivals "${SPIDERPI_RIVALS[@]}" "${found[@]##*/}"
  else
    share_the_proxy
    stop_rivals "${MINIPUPPER2_RIVALS[@]}"
  fi
  copy "$here/skitter.service" "$units/skitter.service"
  switch_unit enable skitter.service
  live systemctl daemon-reload
  if $reboot_needed; then
    summary="Installed for the $robot. Reboot for the new settings; skitter then starts, and moves nothing.
$NEXT"
  else
    live systemctl restart skitter.service
    summary="Installed for the $robot. The robot is limp; try: skitter ctl status
$NEXT"
  fi
}

undo_all() {
  if [[ -f $units/skitter.service ]]; then
    live systemctl stop skitter.service
    switch_unit disable skitter.service
  fi
  local unit
  [[ ! -f $disabled_units ]] || while read -r unit; do
    switch_unit enable "$unit" || echo "$unit could not be enabled again" >&2
  done <"$disabled_units"
  ! grep -q -- "^$BEGIN" "$boot/config.txt" || put "$boot/config.txt" "$(own_boot_settings)"
  if [[ -f $serial_console ]] && ! grep -qF -- "$(<"$serial_console")" "$boot/cmdline.txt"; then
    put "$boot/cmdline.txt" "$(<"$serial_console") $(<"$boot/cmdline.txt")"
  fi
  run rm -rf -- "$units/skitter.service" "$root"/etc/{sysusers.d,modules-load.d}/skitter.conf \
    "$units"/{skitter.service.d/minipupper2,esp32-proxy.service.d/skitter}.conf \
    "$power_rule" "$old_power_rule" "$root/usr/local/bin/skitter" "$home"
  live systemctl daemon-reload
  summary="Removed. Reboot to start the vendor's software, which may move the robot.
Kept: /etc/skitter, /var/lib/skitter (calibration, recordings) and the skitter account that owns it."
}

umask 022
check_system
if $undo; then undo_all; else install_all; fi
if $dry_run; then echo "That was a dry run: nothing was changed."; else echo "$summary"; fi
