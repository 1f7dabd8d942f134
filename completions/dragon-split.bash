# shellcheck shell=bash
# Made by scripts/make-completions.
_dragon_split() {
  local words option=$3 word=$2
  # To bash, an equals sign is a word of its own.
  [[ $word == = ]] && option=$3= word=""
  [[ $3 == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}=
  case "$option" in
    --files-from|--files-from=) return ;;
    --exclude|--exclude=) compopt +o default; return ;;
    -C|--directory|--directory=) return ;;
    --shard|--shard=) compopt +o default; return ;;
    --block-size|--block-size=) compopt +o default; return ;;
    --compress|--compress=) words='lz4 off' ;;
    --io-timeout|--io-timeout=) compopt +o default; return ;;
    *) [[ $word == -* ]] || return; words='--files-from -0 --null --exclude -x --one-file-system -L --follow -C --directory --shard --block-size --inline --compress --io-timeout --list -h --help -V --version' ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _dragon_split dragon-split
