#include "tools/audit/repair_log.h"

#include "protocol/entries.h"

namespace dragon::audit {

static_assert(static_cast<int>(RepairRecord::Stage::done) == 1);

i64 RepairLog::unused_id() {
  Database::Rows last = database_.query("SELECT max(id) FROM repairs");
  return (last.next() ? last.number(0) : 0) + 1;
}

void RepairLog::put(const RepairRecord& record) {
  protocol::Writer out;
  out.put_text(record.handle);
  out.put(record.old_size);
  out.put(record.new_size);
  out.put_text(record.new_digest);
  out.put(record.block_bytes);
  out.put(u8{record.had_unreadable_bytes});
  out.put(record.attributes.mode);
  protocol::put_time(out, record.attributes.accessed);
  protocol::put_time(out, record.attributes.modified);
  for (const auto& [name, value] : record.attributes.xattrs) {
    out.put_text(name);
    out.put_text(value);
  }
  database_.put("REPLACE INTO repairs VALUES (?, ?, ?, ?)", record.id,
                static_cast<i64>(record.stage), as_text(out.bytes()));
}

std::optional<RepairRecord> RepairLog::repair_of(const Entry& entry) {
  if (entry.repair == 0) return {};
  Database::Rows row = database_.query("SELECT * FROM repairs WHERE id = ?", entry.repair);
  row.next();
  require_intact(row, database_, "repairs");
  protocol::Reader in(as_bytes(row.view(2)));
  RepairRecord record{entry.repair,
                      static_cast<RepairRecord::Stage>(row.number(1)),
                      in.get_text(),
                      in.get<u64>(),
                      in.get<u64>(),
                      in.get_text(),
                      in.get<u64>(),
                      in.get<u8>() != 0,
                      {in.get<u32>(), protocol::get_time(in), protocol::get_time(in)}};
  while (in.bytes_left() != 0) record.attributes.xattrs.push_back({in.get_text(), in.get_text()});
  return record.handle == entry.handle ? std::optional(std::move(record)) : std::nullopt;
}

std::optional<RepairRecord> RepairLog::unfinished_repair_of(const Entry& entry) {
  std::optional<RepairRecord> record = repair_of(entry);
  return record && record->stage != RepairRecord::Stage::done ? record : std::nullopt;
}

bool RepairLog::has_unfinished() {
  return database_.query("SELECT 1 FROM repairs WHERE stage != 1").next();
}

void RepairLog::erase_unused() {
  database_.run("DELETE FROM repairs WHERE id NOT IN (SELECT repair FROM files WHERE repair != 0)");
  if (database_.rows_changed() != 0)
    database_.run("DELETE FROM patches WHERE repair NOT IN (SELECT id FROM repairs)");
}

void RepairLog::add(i64 id, const Patch& patch) {
  database_.put("INSERT INTO patches VALUES (?, ?, ?, ?, ?)", id, static_cast<i64>(patch.offset),
                patch.old_bytes, patch.new_bytes);
}

void RepairLog::for_each_patch(i64 id, ByteRange range,
                               const std::function<void(const Patch&)>& visit) {
  for (Database::Rows row = database_.query(
           "SELECT * FROM patches WHERE repair = ? AND offset >= ? AND offset < ? ORDER BY offset",
           id, static_cast<i64>(range.begin), static_cast<i64>(range.end));
       row.next();) {
    require_intact(row, database_, "patches");
    visit({static_cast<u64>(row.number(1)), row.bytes(2), row.bytes(3)});
  }
}

}  // namespace dragon::audit
