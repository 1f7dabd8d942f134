#include "tools/dedup/reading.h"

#include "base/check.h"

namespace dragon::dedup {
namespace {

// `originals` has the first file of each layout. Whole files need no reading if no other layout has
// their size.
constexpr const char* kFindOriginals = R"(
  CREATE TABLE originals (
    file INTEGER PRIMARY KEY, file_system INTEGER, size INTEGER, layout BLOB, is_alone INTEGER);
  INSERT INTO originals
    SELECT min(file), file_system, size, layout, count(*) OVER (PARTITION BY file_system, size) = 1
    FROM candidates GROUP BY file_system, size, layout;
  CREATE TABLE twins AS
    SELECT originals.file AS original, candidates.file AS twin
    FROM candidates JOIN originals USING (file_system, size, layout) WHERE original != twin;
  CREATE INDEX twins_by_original ON twins (original);
  CREATE TABLE unread (file INTEGER PRIMARY KEY, file_system INTEGER))";

constexpr const char* kCopyChunksToTwins = R"(
  INSERT INTO chunks
    SELECT twin, start, length, file_system, digest
    FROM chunks CROSS JOIN twins ON original = file
    WHERE file IN (SELECT file FROM candidates) AND EXISTS (SELECT 1 FROM twins))";

// The engine takes its files on another thread, so these are in a database of their own.
class FileQueue final : public OperandSource {
 public:
  // Its other links are not read, so the engine need not keep its digests for them.
  void add(File file) {
    file.links = 1;
    database_.run("INSERT INTO queue VALUES (?)", encode_file(file));
  }

  std::optional<Operand> next_operand() override {
    Database::Rows row = database_.query("SELECT encoded FROM queue WHERE rowid = ?", ++taken_);
    if (!row.next()) return {};
    return decode_file(row.bytes(0));
  }

 private:
  Database database_{"CREATE TABLE queue (encoded BLOB)"};
  i64 taken_ = 0;
};

class DigestReader final : public ResultSink {
 public:
  DigestReader(Context& context, State* state) : context_(context), state_(state) {}

  void run() {
    database_.execute(kFindOriginals);
    for (Database::Rows row =
             database_.query("SELECT file, file_system, layout, is_alone FROM originals");
         row.next();) {
      turn_to(row.number(0), row.count(1));
      if (chunk_bytes_ == 0 && row.number(3) != 0) {
        add_chunk(0, row.view(2));  // Its layout stands in for a digest.
      } else if (state_ == nullptr ||
                 !state_->load(listed_, std::bind_front(&DigestReader::add_chunks, this))) {
        database_.run("INSERT INTO unread VALUES (?, ?)", number_, file_system_);
        queue_.add(listed_);
        unread_bytes_ += listed_.identity.size;
      }
    }
    if (unread_bytes_ != 0) read_queue();
    database_.execute(kCopyChunksToTwins);
  }

 private:
  void turn_to(FileNumber number, size_t file_system) {
    number_ = number;
    file_system_ = file_system;
    listed_ = context_.catalogue.file(number);
  }

  // The results come in the order of the queue.
  void turn_to_unread_after(FileNumber number) {
    Database::Rows row = database_.query(
        "SELECT file, file_system FROM unread WHERE file > ? ORDER BY file", number);
    if (row.next()) turn_to(row.number(0), row.count(1));
  }

  void read_queue() try {
    turn_to_unread_after(0);
    const auto recipe = std::make_shared<const Recipe>(Recipe{
        {{kAlgorithm, chunk_bytes_ != 0 ? CutMode::fixed_chunks : CutMode::whole, chunk_bytes_}}});
    FileSource source({.directory = context_.settings.split.directory,
                       .block_bytes = context_.settings.split.block_bytes,
                       .more_operands = &queue_});
    Engine engine(context_.settings.workers, algorithms_of(*recipe), context_.storage,
                  context_.log);
    context_.report.reading =
        run_job(engine, {.source = source,
                         .sink = std::ref(static_cast<ResultSink&>(*this)),
                         .recipe = recipe,
                         .on_tick = std::bind_front(&DigestReader::on_tick, this),
                         .logs_failures = false});
  } catch (const WrongResultsError&) {
    if (state_ != nullptr) state_->forget_this_run();
    throw;
  }

  void on_tick(Progress progress) {
    progress.bytes_total = std::max(unread_bytes_, progress.bytes_done);
    progress.total_is_final = true;
    context_.hooks.on_tick(Phase::reading, progress);
    if (state_ == nullptr || Clock::now() < next_commit_) return;
    state_->commit();
    next_commit_ = Clock::now() + timeouts().commit;
  }

  // The engine reads a file again if it has changed, but its extents may then be others.
  void chunks(const File& file, const ChunkRun& run) override {
    if (file.identity == listed_.identity) add_new_chunks(run.offset, as_text(run.digests));
  }

  void file_done(const File& file, const FileDigests& digests) override {
    if (file.identity != listed_.identity) return file_failed(file, {InputError::Kind::changed});
    if (chunk_bytes_ == 0) add_new_chunks(0, as_text(digests.by_spec.front().bytes()));
    if (state_ != nullptr) state_->keep(listed_);
    turn_to_unread_after(number_);
  }

  void file_failed(const File& file, const InputError& error) override {
    CHECK(file.path == listed_.path);
    context_.fail(number_, error);
    turn_to_unread_after(number_);
  }

  void add_new_chunks(u64 offset, std::string_view digests) {
    add_chunks(offset, digests);
    if (state_ != nullptr) state_->add(listed_, offset, digests);
  }

  void add_chunks(u64 offset, std::string_view digests) {
    for (; !digests.empty(); digests.remove_prefix(kDigestBytes), offset += chunk_bytes_)
      add_chunk(offset, digests.substr(0, kDigestBytes));
  }

  // Chunks in holes are left out here, since a sparse image may have millions.
  void add_chunk(u64 offset, std::string_view digest) {
    const u64 left = listed_.identity.size - offset;
    const u64 length =
        context_.in_blocks(chunk_bytes_ != 0 ? std::min(chunk_bytes_, left) : left, file_system_);
    if (listed_.may_have_holes &&
        context_.catalogue.written_extents(number_, {offset, offset + length}).empty())
      return;
    database_.run("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", number_, offset, length,
                  file_system_, digest);
  }

  Context& context_;
  State* state_;
  Database& database_ = context_.database;
  u64 chunk_bytes_ = context_.settings.chunk_bytes;
  FileQueue queue_;
  u64 unread_bytes_ = 0;
  Clock::time_point next_commit_ = Clock::now();

  // The file whose chunks are being added.
  FileNumber number_ = 0;
  size_t file_system_ = 0;
  File listed_;
};

}  // namespace

void read_candidates(Context& context, State* state) { DigestReader(context, state).run(); }

}  // namespace dragon::dedup
