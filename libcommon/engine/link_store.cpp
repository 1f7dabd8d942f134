#include "engine/link_store.h"

#include "base/error.h"
#include "base/text.h"
#include "protocol/entries.h"

namespace dragon {
namespace {

std::string key_for(const std::string& identity_key, const FileIdentity& identity,
                    const Recipe& recipe) {
  protocol::Writer out;
  out.put_bytes(as_bytes(identity_key));
  out.put(identity.size);
  protocol::put_time(out, identity.modified);
  protocol::put_time(out, identity.changed);
  for (const DigestSpec& spec : recipe.specs) {
    out.put(static_cast<u8>(spec.algorithm));
    out.put(static_cast<u8>(spec.cut_mode));
    out.put(spec.bytes);
  }
  return std::string(as_text(out.bytes()));
}

}  // namespace

void LinkStore::add(const LinkCache::Evicted& link) try {
  if (has_failed_) return;
  if (!database_)
    database_.emplace("CREATE TABLE links (key BLOB PRIMARY KEY, result BLOB) WITHOUT ROWID");
  protocol::Writer out;
  for (const Digest& digest : link.result.digests.value().by_spec) {
    out.put(digest.s3_parts);
    out.put_text(as_text(digest.bytes()));
  }
  for (const ChunkRun& run : link.result.runs) {
    out.put(run.spec);
    out.put(run.offset);
    out.put_text(as_text(run.digests));
    out.put(run.lengths.size());
    for (const u32 length : run.lengths) out.put(length);
  }
  database_->run("REPLACE INTO links VALUES (?, ?)", key_for(link.key, link.identity, *link.recipe),
                 as_text(out.bytes()));
} catch (const Error&) {
  has_failed_ = true;
}

std::optional<LinkCache::Result> LinkStore::find(const File& file, const Recipe& recipe) try {
  if (has_failed_ || !database_) return {};
  Database::Rows rows = database_->query("SELECT result FROM links WHERE key = ?",
                                         key_for(identity_key(file), file.identity, recipe));
  if (!rows.next()) return {};
  const std::string stored = rows.bytes(0);
  protocol::Reader in(as_bytes(stored));
  LinkCache::Result result{{}, FileDigests{file.identity.size}};
  while (result.digests->by_spec.size() < recipe.specs.size()) {
    Digest& digest = result.digests->by_spec.emplace_back(Digest{.s3_parts = in.get<u64>()});
    digest.size = in.get<u32>();
    std::ranges::copy(in.get_bytes(digest.size), digest.storage.begin());
  }
  while (in.bytes_left() != 0) {
    ChunkRun& run = result.runs.emplace_back(ChunkRun{in.get<size_t>(), in.get<u64>()});
    const std::span<const u8> digests = in.get_bytes(in.get<u32>());
    run.digests.assign(digests.begin(), digests.end());
    run.lengths.resize(in.get<size_t>());
    for (u32& length : run.lengths) length = in.get<u32>();
  }
  return result;
} catch (const Error&) {
  has_failed_ = true;
  return {};
}

}  // namespace dragon
