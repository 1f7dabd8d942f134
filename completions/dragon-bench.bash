# shellcheck shell=bash
# Made by scripts/make-completions.
_dragon_bench() {
  local words option=$3 word=$2
  # To bash, an equals sign is a word of its own.
  [[ $word == = ]] && option=$3= word=""
  [[ $3 == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}=
  case "$option" in
    -a|--algorithm|--algorithm=) words='blake3 sha256 md5 xxh128 xxh3 crc32 crc32c crc64nvme sha1 sha512 xxh32 xxh64 sha224 sha384 blake2b sha3-256 sha3-512 adler32 s3etag s3sha256 dropbox s3sha1 s3crc32 s3crc32c xet' ;;
    --chunks|--chunks=) compopt +o default; return ;;
    --part-size|--part-size=) compopt +o default; return ;;
    --format|--format=) words='text json' ;;
    --plot|--plot=) return ;;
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
    *) [[ $word == -* ]] || return; words='-a --algorithm --chunks --part-size --sweep --format --plot --use -j --threads --memory --readers --io-timeout --strategy --cross-check --remote --discover --discovery-port --config --key-file --transport --compress --shared --connections --priority -h --help -V --version' ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _dragon_bench dragon-bench
