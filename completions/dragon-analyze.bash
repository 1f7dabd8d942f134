# shellcheck shell=bash
# Made by scripts/make-completions.
_dragon_analyze() {
  local words option=$3 word=$2
  # To bash, an equals sign is a word of its own.
  [[ $word == = ]] && option=$3= word=""
  [[ $3 == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}=
  case "$option" in
    --source|--source=) return ;;
    --chunks|--chunks=) compopt +o default; return ;;
    -a|--algorithm|--algorithm=) words='xxh128 sha256 blake3' ;;
    --index-memory|--index-memory=) compopt +o default; return ;;
    --min-size|--min-size=) compopt +o default; return ;;
    --save|--save=) return ;;
    --against|--against=) return ;;
    --format|--format=) words='text json' ;;
    --plot|--plot=) return ;;
    --stats|--stats=) return ;;
    --progress=) words='line workers off' ;;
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
    --files-from|--files-from=) return ;;
    --exclude|--exclude=) compopt +o default; return ;;
    -C|--directory|--directory=) return ;;
    --shard|--shard=) compopt +o default; return ;;
    --block-size|--block-size=) compopt +o default; return ;;
    *) [[ $word == -* ]] || return; words='--source --chunks -a --algorithm --index-memory --min-size --duplicates --save --against -z --zero --format --plot --stats --progress --use -j --threads --memory --readers --io-timeout --strategy --cross-check --remote --discover --discovery-port --config --key-file --transport --compress --shared --connections --priority --rate --direct --files-from -0 --null --exclude -x --one-file-system -L --follow -C --directory --shard --block-size --inline -h --help -V --version' ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _dragon_analyze dragon-analyze
