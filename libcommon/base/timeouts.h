// How long the programs wait for a device, a peer or another process. The values are read once and
// never change, so any thread may use them.
//
// Tests override them by name, as in DRAGON_TIMEOUTS=server_silence=1s,reconnect=20ms, so that they
// need not wait for a long timeout, and do not hit a short one on a busy machine.
#pragma once

#include "base/units.h"

namespace dragon {

// How often the output is flushed, progress is updated and periodic checks are made.
constexpr std::chrono::milliseconds kTick{100};

struct Timeouts {
  using Duration = Clock::duration;

  // For a lease on a file to be released. Linux gives the holder 45 s by default.
  Duration lease = std::chrono::seconds(50);
  // For a system call on input storage, before the user is told that it hangs.
  Duration hung_storage = std::chrono::seconds(10);
  // For such a call, once --for has run out or the tool is ending.
  Duration io_grace = std::chrono::seconds(2);

  // GPUs that were not explicitly requested are started if the other workers are expected to be the
  // limit for this long. Starting CUDA takes from 0.1 to 3 s.
  Duration gpu_payback = std::chrono::milliseconds(1500);
  // For the driver to start, and then each GPU. This may include compiling PTX.
  Duration gpu_start = std::chrono::seconds(90);
  // For the other GPUs, once the first is ready.
  Duration other_gpus = std::chrono::seconds(3);
  // For a batch, which normally takes milliseconds.
  Duration gpu_silence = std::chrono::seconds(15);
  // At the end of a run, for healthy GPUs to release their memory.
  Duration gpu_stop = std::chrono::seconds(2);

  // Under `--use remote`: for the other servers, once the first has answered.
  Duration other_servers = std::chrono::milliseconds(200);
  // A run lasts at least this long if a server or a GPU has not yet responded, so that the user is
  // warned about one that is missing.
  Duration absent_workers = std::chrono::milliseconds(20);
  // For answers to a discovery broadcast.
  Duration discovery = std::chrono::seconds(2);
  // For UCX to connect and carry a test message. Without it, a connection goes on as it is.
  Duration ucx_setup = std::chrono::seconds(3);
  // Between two PINGs on a connection.
  Duration ping = std::chrono::seconds(1);
  // For any byte from a server.
  Duration server_silence = std::chrono::seconds(5);
  // For a response from a server that answers PINGs and nothing else.
  Duration response = std::chrono::seconds(60);
  // Before the second attempt to reconnect. It doubles with each further attempt.
  Duration reconnect = std::chrono::seconds(1);
  // Between attempts to reach a server that is offline.
  Duration offline_retry = std::chrono::seconds(30);

  // After SIGTERM, for a server to answer the requests that it has. systemd waits 90 s.
  Duration drain = std::chrono::seconds(30);
  // For a peer to read the error message before its connection is closed.
  Duration linger = std::chrono::seconds(1);

  // Between two probes of a server by the dashboard.
  Duration dashboard_probe = std::chrono::seconds(1);
  // For the dashboard to read an audit's database, before it says that it cannot tell.
  Duration audit_summary = std::chrono::minutes(5);

  // Between two commits to a database: the most work that a kill can undo.
  Duration commit = std::chrono::milliseconds(500);
  // Between two progress lines, if standard error is not a terminal.
  Duration progress_log = std::chrono::seconds(5);
  // One sample of a local measurement in dragon-bench. Its other samples are multiples of this.
  Duration benchmark_sample = std::chrono::milliseconds(100);
};

// The first call throws UsageError if DRAGON_TIMEOUTS is malformed.
const Timeouts& timeouts();

}  // namespace dragon
