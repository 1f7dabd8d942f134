// The thread that reads a source. It reads one block for each credit that the loop grants, which is
// the one place where a full pipeline holds back its producer.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/thread.h"
#include "engine/events.h"
#include "engine/sources/source.h"

namespace dragon {

class SourceThread {
 public:
  SourceThread(Source& source, event::Inbox& inbox)
      : source_(source), inbox_(inbox), thread_(start_thread([this] { run(); })) {}
  SourceThread(const SourceThread&) = delete;
  SourceThread& operator=(const SourceThread&) = delete;
  ~SourceThread();

  void grant(size_t credits);

 private:
  void run();

  Source& source_;
  event::Inbox& inbox_;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t credits_ = 0;
  bool stopping_ = false;
  std::jthread thread_;
};

}  // namespace dragon
