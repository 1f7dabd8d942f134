// Errors that end a run. For an error in one input file, see model/input_error.h.
#pragma once

#include <stdexcept>
#include <string>
#include <system_error>

namespace dragon {

// The message is `subject: cause`, with the remedy if there is one.
class Error : public std::runtime_error {
 public:
  Error(const std::string& subject, const std::string& cause)
      : std::runtime_error(subject + ": " + cause), subject_bytes_(subject.size()) {}

  std::string subject() const { return {std::runtime_error::what(), subject_bytes_}; }
  std::string cause() const { return std::runtime_error::what() + subject_bytes_ + 2; }

 private:
  size_t subject_bytes_;
};

// The command line or the environment asks for something impossible.
class UsageError : public Error {
  using Error::Error;
};

// Bytes from another process are truncated, damaged or in another format.
class StreamError : public Error {
  using Error::Error;
};

// A system call failed on something other than an input file.
class SystemError : public Error {
 public:
  SystemError(const std::string& subject, int error_number, const std::string& remedy = "")
      : Error(subject, std::generic_category().message(error_number) +
                           (remedy.empty() ? "" : "; " + remedy)) {}
};

// No worker is left that could finish the job.
class WorkerError : public Error {
  using Error::Error;
};

// The worker named by subject() returned wrong digests, and its earlier results are already used.
class WrongResultsError : public WorkerError {
  using WorkerError::WorkerError;
};

}  // namespace dragon
