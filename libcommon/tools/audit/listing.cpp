#include "tools/audit/listing.h"

#include <map>

#include "base/error.h"
#include "tools/audit/changes.h"
#include "tools/audit/handles.h"
#include "tools/audit/rules.h"
#include "tools/audit/schema.h"
#include "tools/audit/walk_ahead.h"

namespace dragon::audit {
namespace {

// The part of a listing that one run does. The first pass of the walk is in the order of the
// ledger, so the two are merged.
class Lister {
 public:
  Lister(const Context& context, const OnUnchanged& on_unchanged)
      : context_(context), on_unchanged_(on_unchanged) {
    advance();
  }

  // Returns nullopt if it goes on with an earlier listing and finds no file at all.
  std::optional<ListingEnd> run(std::optional<Clock::time_point> cut_at) {
    WalkSettings settings = context_.settings.walk;
    if (!first_path_.empty()) settings.first_path = context_.prefix + first_path_;
    // Each run makes some progress, however short its time is.
    if (cut_at) cut_at = std::max(*cut_at, Clock::now() + kTick);
    // With its slash, the root itself is never excluded.
    WalkAhead walk(context_.prefix, std::move(settings));
    bool is_whole = first_path_.empty();
    for (bool has_more = true; has_more;) {
      const WalkAhead::Batch batch = walk.next();
      require_answers(batch);
      has_more = !batch.is_last;
      const bool must_end = cut_at && has_files_ && Clock::now() >= *cut_at;
      if (batch.is_of_second_pass) {
        pass_entries_before(nullptr);
        if (must_end && has_more) has_more = is_whole = false;
      } else if (must_end && !batch.items.empty() && cut_before(batch.items.front())) {
        return ListingEnd::cut_short;
      }
      for (const Walk::Item& item : batch.items) note(item, batch.is_of_second_pass);
    }
    if (!has_files_ && !first_path_.empty()) return {};
    if (!has_files_) explain_lack_of_files();
    return is_whole ? ListingEnd::whole : ListingEnd::pieced_together;
  }

 private:
  void advance() {
    known_ = rows_.next() ? std::optional(entry_in(rows_, ledger_.database())) : std::nullopt;
  }

  // The next run would wait at the same place, so this is no mere end of the time.
  void require_answers(const WalkAhead::Batch& batch) const {
    if (!context_.settings.is_time_up()) return;
    for (const Walk::Item& item : batch.items) {
      const auto* failure = std::get_if<Failure>(&item);
      if (failure != nullptr && failure->error.kind == InputError::Kind::timed_out)
        throw Error(failure->path, failure->error.text() + "; nothing was changed");
    }
  }

  bool cut_before(const Walk::Item& item) {
    const auto* file = std::get_if<File>(&item);
    if (file == nullptr) return false;
    TreeState state = ledger_.state();
    state.next_path = file->path.substr(context_.prefix.size());
    pass_entries_before(&state.next_path);
    ledger_.set_state(std::move(state));
    return true;
  }

  void note(const Walk::Item& item, bool is_out_of_order) {
    if (const auto* failure = std::get_if<Failure>(&item)) return note_failure(*failure);
    const File& file = std::get<File>(item);
    if (context_.events.is_own_output(file, here_)) return;
    has_files_ = true;
    const std::string path = file.path.substr(context_.prefix.size());
    if (is_out_of_order) return note_changed(path, file);
    pass_entries_before(&path);
    if (!known_ || known_->path != path) return note_new(path, file);
    is_unchanged(*known_, file) ? on_unchanged_(*known_, file) : note_changed(path, file);
    advance();
  }

  bool is_unchanged(const Entry& entry, const File& file) {
    const auto covers = [&](const Acceptance& acceptance) { return acceptance.covers(entry.path); };
    return entry.listed_stamp == handles_.listed_stamp_of(file) && !is_listing(entry.pending) &&
           (entry.finding == FileStatus::ok ||
            std::ranges::none_of(context_.settings.accepted, covers));
  }

  void note_changed(const std::string& path, const File& file) {
    changes_.put({path, Change::Kind::present, FileStat::of(file.identity),
                  handles_.listed_stamp_of(file), handles_.of(file)});
  }

  void note_new(const std::string& path, const File& file) {
    if (ledger_.state().has_listed) return note_changed(path, file);
    const Entry entry{.path = path,
                      .good = {file.identity.size, file.identity.modified},
                      .verified = context_.start,
                      .listed_stamp = handles_.listed_stamp_of(file),
                      .handle = handles_.of(file)};
    ledger_.put(entry);
    on_unchanged_(entry, file);
  }

  void note_failure(const Failure& failure) {
    if (failure.path.size() <= context_.prefix.size())
      throw Error(context_.settings.root, failure.error.text() + "; nothing was changed");
    if (failure.error.is_absence()) return;
    const std::string path = failure.path.substr(context_.prefix.size());
    unreadable_.emplace(path, failure.error);
    const bool is_recorded =
        failure.error.kind != InputError::Kind::timed_out && ledger_.find(path);
    changes_.put({.path = path,
                  .kind = is_recorded ? Change::Kind::hidden : Change::Kind::failure,
                  .detail = failure.error.text()});
  }

  // The walk has passed these entries without finding their files. Null stands for the end.
  void pass_entries_before(const std::string* path) {
    for (; known_ && (path == nullptr || known_->path < *path); advance()) {
      const InputError* const error = error_that_hides(known_->path);
      if (error == nullptr) {
        changes_.put({known_->path, Change::Kind::gone});
      } else if (error->kind != InputError::Kind::timed_out) {  // That says nothing of the file.
        changes_.put({.path = known_->path, .kind = Change::Kind::hidden, .detail = error->text()});
      }
    }
  }

  const InputError* error_that_hides(const std::string& path) const {
    for (size_t end = path.size(); !unreadable_.empty() && end != std::string::npos;
         end = path.rfind('/', end - 1)) {
      if (const auto found = unreadable_.find(path.substr(0, end)); found != unreadable_.end())
        return &found->second;
    }
    return nullptr;
  }

  void explain_lack_of_files() const {
    for (const auto& [path, error] : unreadable_) {
      if (error.kind == InputError::Kind::timed_out)
        throw Error(context_.prefix + path, error.text() + "; nothing was changed");
    }
    if (!ledger_.is_empty())
      throw Error(context_.settings.root,
                  "it has no files any more; is its disk mounted? Nothing was changed");
    context_.log.message(context_.settings.root, "it has no files to audit yet");
  }

  const Context& context_;
  const OnUnchanged& on_unchanged_;
  Ledger& ledger_ = context_.ledger;
  Changes changes_{ledger_.database()};
  Root here_;
  Handles handles_;

  std::string first_path_ = ledger_.state().next_path;
  // What note_new() adds to the ledger sorts before `known_`, and so does not turn up here.
  Database::Rows rows_ =
      ledger_.database().query("SELECT * FROM files WHERE path >= ? ORDER BY path", first_path_);
  std::optional<Entry> known_;  // The first entry that the walk has not come to.
  bool has_files_ = false;
  std::map<std::string, InputError> unreadable_;
};

}  // namespace

ListingEnd list_tree(const Context& context, std::optional<Clock::time_point> cut_at,
                     const OnUnchanged& on_unchanged) {
  Ledger& ledger = context.ledger;
  // If the rest of the tree has no files, only a new listing can tell whether its disk is there.
  if (cut_at && !ledger.state().next_path.empty()) {
    if (const std::optional<ListingEnd> end = Lister(context, on_unchanged).run(cut_at))
      return *end;
  }
  TreeState state = ledger.state();
  state.has_listed &= !ledger.is_empty();
  state.listing_began = milliseconds_now();
  state.next_path.clear();
  ledger.set_state(std::move(state));
  Changes(ledger.database()).clear();
  return Lister(context, on_unchanged).run(cut_at).value();
}

}  // namespace dragon::audit
