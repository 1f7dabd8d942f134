# shellcheck shell=bash
# Made by scripts/make-completions.
_dragon_probe() {
  local words option=$3 word=$2
  # To bash, an equals sign is a word of its own.
  [[ $word == = ]] && option=$3= word=""
  [[ $3 == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}=
  case "$option" in
    -H|--hostname|--hostname=) compopt +o default; return ;;
    -p|--port|--port=) compopt +o default; return ;;
    --discovery-port|--discovery-port=) compopt +o default; return ;;
    --config|--config=) return ;;
    --key-file|--key-file=) return ;;
    -t|--timeout|--timeout=) compopt +o default; return ;;
    --count|--count=) compopt +o default; return ;;
    -w|--warning|--warning=) compopt +o default; return ;;
    -c|--critical|--critical=) compopt +o default; return ;;
    --require-gpus|--require-gpus=) compopt +o default; return ;;
    --format|--format=) words='text json prometheus yaml' ;;
    -o|--output|--output=) return ;;
    --web|--web=) compopt +o default; return ;;
    --allow|--allow=) compopt +o default; return ;;
    --audit-db|--audit-db=) return ;;
    --overdue|--overdue=) compopt +o default; return ;;
    *) [[ $word == -* ]] || return; words='-H --hostname -p --port --local --discover --discovery-port --config --key-file -t --timeout --count --deep -w --warning -c --critical --require-gpus --format -o --output -v --verbose --watch --web --allow --audit-db --overdue -h --help -V --version' ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _dragon_probe dragon-probe
