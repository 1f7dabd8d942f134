# shellcheck shell=bash
# Made by scripts/make-completions.
_dragon_audit() {
  local words option=$3 word=$2
  # To bash, an equals sign is a word of its own.
  [[ $word == = ]] && option=$3= word=""
  [[ $3 == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}=
  case "$option" in
    --db|--db=) return ;;
    --for|--for=) compopt +o default; return ;;
    --overdue|--overdue=) compopt +o default; return ;;
    --fail-on|--fail-on=) words='new modified moved missing unreadable corrupt' ;;
    --max-changed|--max-changed=) compopt +o default; return ;;
    --accept|--accept=) return ;;
    --accept-missing|--accept-missing=) return ;;
    --import|--import=) return ;;
    --part-size|--part-size=) compopt +o default; return ;;
    -a|--algorithm|--algorithm=) words='blake3 sha256 md5' ;;
    --exclude|--exclude=) compopt +o default; return ;;
    --block-size|--block-size=) compopt +o default; return ;;
    --repair-from|--repair-from=) return ;;
    --force|--force=) return ;;
    --undo|--undo=) return ;;
    --format|--format=) words='text jsonl nagios prometheus' ;;
    --progress=) words='line workers off' ;;
    -o|--output|--output=) return ;;
    --use|--use=) words='cpu gpu remote' ;;
    -j|--threads|--threads=) compopt +o default; return ;;
    --memory|--memory=) compopt +o default; return ;;
    --readers|--readers=) compopt +o default; return ;;
    --io-timeout|--io-timeout=) compopt +o default; return ;;
    --strategy|--strategy=) words='earliest-finish score weighted-round-robin round-robin least-loaded prefer-local' ;;
    --cross-check|--cross-check=) compopt +o default; return ;;
    --remote|--remote=) compopt +o default; return ;;
    --discovery-port|--discovery-port=) compopt +o default; return ;;
    --config|--config=) return ;;
    --key-file|--key-file=) return ;;
    --transport|--transport=) words='auto tcp ucx' ;;
    --compress|--compress=) words='auto lz4 off' ;;
    --shared|--shared=) compopt +o default; return ;;
    --connections|--connections=) compopt +o default; return ;;
    --priority|--priority=) words='low normal high' ;;
    --rate|--rate=) compopt +o default; return ;;
    *) [[ $word == -* ]] || return; words='--db --no-create --for --overdue --quick --fail-on --max-changed --accept --accept-missing --import -z --zero --part-size -a --algorithm --exclude -x --one-file-system --block-size --repair-from --dry-run --force --undo --format -v --verbose --group --progress --summary -o --output --manifest --use -j --threads --memory --readers --io-timeout --strategy --cross-check --remote --discover --discovery-port --config --key-file --transport --compress --shared --connections --priority --rate --direct -h --help -V --version' ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _dragon_audit dragon-audit
