// Prints and counts the results of a check, in the words of GNU's tools. Belongs to one thread.
#pragma once

#include "model/work_block.h"
#include "tools/check/check.h"
#include "tools/check/comparison.h"

namespace dragon::check {

class ResultPrinter {
 public:
  ResultPrinter(const Settings& settings, Output& output, Log& log)
      : settings_(settings), output_(output), log_(log) {}

  void add(const Expectation& expected, const Comparison& result);
  void end_manifest(const ManifestEnd& end);

  // For --complete: directories that cannot be read, and files that are in no manifest.
  void add(const Failure& failure);
  void add_unlisted(const std::string& path);
  void end_unlisted();

  u64 failures() const { return failures_; }

 private:
  struct Counts {
    u64 verified = 0;
    u64 unreadable = 0;
    u64 mismatched = 0;
    u64 in_other_algorithm = 0;  // These are among the verified.
    u64 hints = 0;
    size_t guessed_digest_bytes = 0;  // Of an untagged digest that did not match.
  };

  void add_match(const Expectation& expected, const Comparison& result);
  void explain_mismatch(const Expectation& expected, const Comparison& result);
  void suggest_algorithms(const std::string& manifest, size_t digest_bytes);
  void print_line(const std::string& name, std::string_view result);
  void warn(const std::string& subject, const std::string& text);
  void warn_of(u64 count, std::string_view one, std::string_view several);

  const Settings& settings_;
  Output& output_;
  Log& log_;
  bool is_terminal_ = output_.is_terminal();
  Counts counts_;  // Of the current manifest.
  u64 unlisted_ = 0;
  u64 failures_ = 0;
};

}  // namespace dragon::check
