# shellcheck shell=bash
# Made by scripts/make-completions.
_dragon_serve() {
  local words option=$3 word=$2
  # To bash, an equals sign is a word of its own.
  [[ $word == = ]] && option=$3= word=""
  [[ $3 == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}=
  case "$option" in
    --bind|--bind=) compopt +o default; return ;;
    --port|--port=) compopt +o default; return ;;
    --unix|--unix=) return ;;
    --transport|--transport=) words='auto tcp ucx' ;;
    --discovery-port|--discovery-port=) compopt +o default; return ;;
    --metrics|--metrics=) compopt +o default; return ;;
    --max-clients|--max-clients=) compopt +o default; return ;;
    --allow|--allow=) compopt +o default; return ;;
    --key-file|--key-file=) return ;;
    --export|--export=) return ;;
    --use|--use=) words='cpu gpu remote' ;;
    -j|--threads|--threads=) compopt +o default; return ;;
    --memory|--memory=) compopt +o default; return ;;
    --readers|--readers=) compopt +o default; return ;;
    --io-timeout|--io-timeout=) compopt +o default; return ;;
    --remote|--remote=) compopt +o default; return ;;
    --remote-key-file|--remote-key-file=) return ;;
    --config|--config=) return ;;
    --log-level|--log-level=) words='debug info warning error' ;;
    *) [[ $word == -* ]] || return; words='--bind --port --unix --stdio --transport --announce --discovery-port --metrics --max-clients --allow --key-file --export --use -j --threads --memory --readers --io-timeout --remote --remote-key-file --config --check-config --log-level -h --help -V --version' ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _dragon_serve dragon-serve
