// Parses the manifests on a thread of its own, a little ahead of the one that takes the items. On
// many cores, a single thread that both parsed and submitted small files would be the limit.
#pragma once

#include <condition_variable>
#include <thread>

#include "formats/manifest/expectations.h"

namespace dragon::check {

class ExpectationQueue {
 public:
  using Item = Expectations::Item;

  explicit ExpectationQueue(Expectations& expectations);
  ExpectationQueue(const ExpectationQueue&) = delete;
  ExpectationQueue& operator=(const ExpectationQueue&) = delete;
  ~ExpectationQueue() { cancel(); }

  // These four are as in Expectations.
  const Item* peek();
  Item take() { return std::move(taken_.items.at(used_++)); }
  bool is_at_hand() const { return taken_.is_at_hand; }
  void cancel();

 private:
  struct Batch {
    std::vector<Item> items;
    bool is_at_hand = false;
    bool is_last = false;
    std::exception_ptr error{};  // It came after the items.
  };

  Batch parse_batch();
  void run();

  Expectations& expectations_;
  Batch taken_;
  size_t used_ = 0;

  std::mutex mutex_;  // Guards the next three.
  std::condition_variable changed_;
  std::optional<Batch> parsed_;
  bool is_cancelled_ = false;

  std::jthread thread_;
};

}  // namespace dragon::check
