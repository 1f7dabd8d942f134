#include "formats/json.h"
#include "tools/analyze/formats.h"

namespace dragon::analyze {
namespace {

std::vector<Json> top_paths_json(const std::vector<DuplicatePath>& paths) {
  std::vector<Json> list;
  list.reserve(paths.size());
  for (const DuplicatePath& entry : paths) {
    list.push_back(Json::object()
                       .add_path(entry.path)
                       .add("bytes", entry.bytes)
                       .add("duplicate_bytes", entry.duplicate_bytes));
  }
  return list;
}

Json result_json(const Result& result) {
  Json json = Json::object();
  json.add("chunks", chunking_of(result.spec)).add("algorithm", name_of(result.spec));
  json.add("chunk_count", result.chunks).add("unique_chunks", result.unique_chunks);
  json.add("unique_bytes", result.unique.value).add("ratio", result.ratio());
  json.add("saving", result.saving()).add("exact", result.unique.is_exact);
  json.add("unique_bytes_low", result.unique.low).add("unique_bytes_high", result.unique.high);
  json.add("share_sampled", result.share_sampled);
  json.add("zero_chunks", result.zero_chunks).add("zero_bytes", result.zero_bytes);
  const std::optional<Reclaim>& reclaim = result.reclaim;
  json.add("already_shared_bytes", reclaim ? reclaim->already_shared_bytes : Json());
  json.add("reclaimable_bytes", reclaim ? reclaim->reclaimable_bytes : Json());
  json.add("reclaimable_exact", reclaim ? reclaim->is_exact : Json());
  if (const std::optional<Estimate>& unseen = result.unseen) {
    json.add("new_bytes", unseen->value).add("new_exact", unseen->is_exact);
    json.add("new_bytes_low", unseen->low).add("new_bytes_high", unseen->high);
  }
  const std::optional<Compression>& compression = result.compression;
  json.add("compression", compression ? Json::object()
                                            .add("chunks_tried", compression->chunks_tried)
                                            .add("lz4_saving", compression->lz4_saving)
                                            .add("zlib_saving", compression->zlib_saving)
                                            .add("zstd_saving", compression->zstd_saving)
                                      : Json());
  std::vector<Json> repeats;
  for (const Repeats& group : result.repeats) {
    repeats.push_back(Json::object()
                          .add("copies_min", group.copies_min)
                          .add("copies_max", group.copies_max)
                          .add("chunks", group.chunks)
                          .add("unique_bytes", group.unique_bytes));
  }
  json.add("repeats", repeats).add("top_directories", top_paths_json(result.directories));
  return json.add("top_files", top_paths_json(result.files));
}

}  // namespace

void write_json(const Findings& findings, IdenticalFiles* identical, Output& output) {
  const Totals& totals = findings.totals;
  std::vector<Json> results;
  for (const Result& result : findings.results) results.push_back(result_json(result));
  Json json = Json::object();
  json.add("files", totals.files).add("bytes", findings.bytes()).add("failures", totals.failures);
  json.add("hole_bytes", totals.hole_bytes).add("hard_links", totals.links);
  json.add("hard_link_bytes", totals.link_bytes).add("small_files", totals.small_files);
  json.add("dedup_command", findings.dedup_command.empty() ? Json() : findings.dedup_command);
  json.add("results", results);
  if (identical == nullptr) return output.write(json.text() + "\n");

  output.write(json.text_before_list("duplicates"));
  const char* before_set = "";
  identical->for_each_set([&](const IdenticalFiles::Set& set) {
    output.write(std::exchange(before_set, ","));
    output.write(Json::object()
                     .add("size", set.size)
                     .add("blake3", set.digest)
                     .add("spare_bytes", set.spare_bytes)
                     .text_before_list("files"));
    const char* before_path = "";
    identical->for_each_path(set, [&](const std::string& path) {
      output.write(std::exchange(before_path, ",") + Json::object().add_path(path).text());
    });
    output.write("]}");
  });
  output.write("]}\n");
}

}  // namespace dragon::analyze
