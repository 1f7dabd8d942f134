#include "net/ucx/plugin/status.h"

#include <ucs/debug/log_def.h>

#include <array>
#include <mutex>
#include <stdexcept>
#include <utility>

namespace dragon::net::ucx {
namespace {

thread_local std::string first_logged_error;

ucs_log_func_rc_t on_log_line(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                              ucs_log_level_t level, const ucs_log_component_config_t* /*part*/,
                              const char* format, va_list arguments) {
  static const bool is_wanted = ::secure_getenv("UCX_LOG_LEVEL") != nullptr;
  std::array<char, 512> text{};
  if (std::vsnprintf(text.data(), text.size(), format, arguments) < 0) return UCS_LOG_FUNC_RC_STOP;
  if (level <= UCS_LOG_LEVEL_ERROR && first_logged_error.empty()) first_logged_error = text.data();
  if (is_wanted) static_cast<void>(std::fprintf(stderr, "UCX: %s\n", text.data()));
  return UCS_LOG_FUNC_RC_STOP;
}

}  // namespace

void capture_log() {
  static std::once_flag once;
  std::call_once(once, ::ucs_log_push_handler, on_log_line);
}

std::string describe(const std::string& action, ucs_status_t status) {
  const std::string logged = std::exchange(first_logged_error, {});
  return action + ": " + ::ucs_status_string(status) + (logged.empty() ? "" : "; " + logged);
}

void require_ok(const std::string& action, ucs_status_t status) {
  if (status != UCS_OK) throw std::runtime_error(describe(action, status));
}

}  // namespace dragon::net::ucx
