// NVIDIA's management library, for the stand-in's devices. The third of them is hot.
#include <array>
#include <string_view>

namespace {

std::array<unsigned, 10> temperatures{60, 61, 92, 63, 64, 65, 66, 67, 68, 69};

}  // namespace

extern "C" {

int nvmlInit_v2() { return 0; }

int nvmlDeviceGetHandleByUUID(const char* uuid, unsigned** device) {
  const std::string_view text = uuid;
  if (!text.starts_with("GPU-0") || !text.ends_with("000000-0000-0000-0000-000000000000")) return 6;
  *device = &temperatures.at(static_cast<size_t>(text[5] - '0'));
  return 0;
}

// Even devices answer only the current call, and odd ones only the old.
int nvmlDeviceGetTemperatureV(const unsigned* device, std::array<unsigned, 3>* reading) {
  auto& [version, sensor, celsius] = *reading;
  if (*device % 2 != 0 || version != 0x100000c || sensor != 0) return 2;
  celsius = *device;
  return 0;
}

int nvmlDeviceGetTemperature(const unsigned* device, int /*sensor*/, unsigned* celsius) {
  if (*device % 2 == 0) return 3;
  *celsius = *device;
  return 0;
}

int nvmlDeviceGetMemoryInfo(const unsigned* /*device*/, std::array<unsigned long long, 3>* bytes) {
  *bytes = {3000, 2000, 1000};
  return 0;
}

int nvmlDeviceGetUtilizationRates(const unsigned* /*device*/, std::array<unsigned, 2>* rates) {
  *rates = {42, 7};
  return 0;
}
}
