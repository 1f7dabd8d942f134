# shellcheck shell=bash
# Made by scripts/make-completions.
_dragon_diff() {
  local words option=$3 word=$2
  # To bash, an equals sign is a word of its own.
  [[ $word == = ]] && option=$3= word=""
  [[ $3 == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}=
  case "$option" in
    --meta|--meta=) words='mode owner mtime xattrs acls hardlinks' ;;
    --modify-window|--modify-window=) compopt +o default; return ;;
    --state|--state=) return ;;
    --exclude|--exclude=) compopt +o default; return ;;
    --format|--format=) words='text jsonl files0' ;;
    --chunks|--chunks=) compopt +o default; return ;;
    --progress=) words='line workers off' ;;
    --remote-program|--remote-program=) compopt +o default; return ;;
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
    *) [[ $word == -* ]] || return; words='--meta --modify-window --owner-names --ignore-extra --quick --cached --state --exclude -x --one-file-system --format --ranges --chunks --summary --progress --remote-program --server --use -j --threads --memory --readers --io-timeout --strategy --cross-check --remote --discover --discovery-port --config --key-file --transport --compress --shared --connections --priority --rate --direct -h --help -V --version' ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _dragon_diff dragon-diff
