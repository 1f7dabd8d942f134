#include "protocol/messages.h"

#include <algorithm>

#include "base/limits.h"

namespace dragon::protocol {
namespace {

constexpr u32 kLz4 = 1;
constexpr u32 kReferences = 2;
constexpr u32 kUcx = 4;
constexpr u8 kProbe = 1;
constexpr u8 kLowPriority = 2;
constexpr u8 kHighPriority = 4;
constexpr u8 kGateway = 8;
constexpr u8 kUnknown = 255;
// A peer's names and error messages are truncated to this, to keep log lines short.
constexpr size_t kShortTextBytesMax = 512;

void put_features(Writer& out, const Features& features) {
  out.put(u32{(features.lz4 ? kLz4 : 0) | (features.references ? kReferences : 0) |
              (features.ucx ? kUcx : 0)});
}

Features get_features(Reader& in) {
  const auto bits = in.get<u32>();
  return {(bits & kLz4) != 0, (bits & kReferences) != 0, (bits & kUcx) != 0};
}

std::string get_short_text(Reader& in) { return in.get_text().substr(0, kShortTextBytesMax); }

void put_texts(Writer& out, const std::vector<std::string>& texts) {
  out.put(static_cast<u32>(texts.size()));
  for (const std::string& text : texts) out.put_text(text);
}

std::vector<std::string> get_texts(Reader& in) {
  std::vector<std::string> texts(in.get_count(limits::kConfigListItemsMax));
  for (std::string& text : texts) text = in.get_text();
  return texts;
}

void put_device(Writer& out, const DeviceStatus& device) {
  out.put(device.id);
  out.put(static_cast<u8>(device.kind));
  out.put_text(device.name);
  out.put_text(device.fault);
  out.put(static_cast<u32>(device.abilities.algorithms.to_ulong()));
  out.put(static_cast<u32>(device.abilities.window));
  out.put(static_cast<u32>(device.abilities.long_window));
  out.put(device.memory_bytes);
  out.put(device.memory_bytes_used);
  out.put(device.queued);
  out.put(device.bytes_done);
  out.put(device.utilisation_percent.value_or(kUnknown));
  out.put(device.celsius.value_or(kUnknown));
  out.put(device.blocks_done);
  out.put(device.errors);
  out.put(static_cast<u32>(device.route.size()));
  for (const u64 server : device.route) out.put(server);
}

DeviceStatus get_device(Reader in) {
  const auto get_sensor_value = [&] {
    const auto value = in.get<u8>();
    return value == kUnknown ? std::nullopt : std::optional(value);
  };
  DeviceStatus device{
      in.get<DeviceId>(),
      static_cast<WorkerKind>(std::min(in.get<u8>(), static_cast<u8>(WorkerKind::remote))),
      get_short_text(in),
      get_short_text(in),
      {AlgorithmSet(in.get<u32>()), false, in.get<u32>(), in.get<u32>()},
      in.get<u64>(),
      in.get<u64>(),
      in.get<u32>(),
      in.get<u64>(),
      get_sensor_value(),
      get_sensor_value(),
      in.get_or(u64{0}),
      in.get_or(u64{0})};
  if (in.bytes_left() != 0) device.route.resize(in.get_count(limits::kGatewaysMax));
  for (u64& server : device.route) server = in.get<u64>();
  require(device.id < limits::kDevicesMax && device.abilities.window != 0,
          "a device is impossible");
  return device;
}

}  // namespace

Packet encode(const Hello& hello) {
  Writer out;
  out.put(hello.version);
  put_features(out, hello.features);
  out.put(static_cast<u8>((hello.is_probe ? kProbe : 0) | (hello.is_gateway ? kGateway : 0) |
                          (hello.priority == Priority::low ? kLowPriority : 0) |
                          (hello.priority == Priority::high ? kHighPriority : 0)));
  out.put(hello.client);
  // A line-based service such as HTTP replies to this at once, so a wrong port fails fast.
  out.put_text("\r\n\r\n");
  return make_packet(FrameType::hello, out.bytes());
}

Hello decode_hello(Reader in) {
  Hello hello{in.get<u16>(), get_features(in)};
  const auto flags = in.get<u8>();
  hello.is_probe = (flags & kProbe) != 0;
  hello.is_gateway = (flags & kGateway) != 0;
  if ((flags & kHighPriority) != 0) hello.priority = Priority::high;
  if ((flags & kLowPriority) != 0) hello.priority = Priority::low;
  hello.client = in.get<u64>();
  return hello;
}

Packet encode(const Capabilities& capabilities) {
  Writer out;
  put_features(out, capabilities.features);
  out.put_text(capabilities.software);
  out.put_text(capabilities.host);
  out.put_text(capabilities.machine_id);
  out.put(capabilities.window_requests);
  out.put(capabilities.window_bytes);
  out.put(capabilities.request_bytes_max);
  out.put(capabilities.connections_max);
  out.put(capabilities.clients);
  out.put(capabilities.clients_max);
  out.put(static_cast<u32>(capabilities.devices.size()));
  for (const DeviceStatus& device : capabilities.devices)
    out.put_record([&] { put_device(out, device); });
  put_texts(out, capabilities.exports);
  put_texts(out, capabilities.warnings);
  out.put(capabilities.server);
  return make_packet(FrameType::capabilities, out.bytes());
}

Capabilities decode_capabilities(Reader in) {
  Capabilities capabilities{
      get_features(in), get_short_text(in), get_short_text(in), get_short_text(in), in.get<u32>(),
      in.get<u64>(),    in.get<u64>(),      in.get<u16>(),      in.get<u32>(),      in.get<u32>()};
  require(capabilities.window_requests != 0, "the window is empty");
  capabilities.devices.resize(in.get_count(limits::kDevicesMax));
  for (DeviceStatus& device : capabilities.devices) device = get_device(in.get_record());
  capabilities.exports = get_texts(in);
  capabilities.warnings = get_texts(in);
  capabilities.server = in.get_or(u64{0});
  return capabilities;
}

Packet encode(const ErrorMessage& error) {
  Writer out;
  out.put(static_cast<u16>(error.code));
  out.put_text(error.text.substr(0, kShortTextBytesMax));
  out.put(static_cast<u8>(error.request.has_value()));
  out.put(error.request.value_or(0));
  return make_packet(FrameType::error, out.bytes());
}

ErrorMessage decode_error(Reader in) {
  ErrorMessage error{static_cast<ErrorCode>(in.get<u16>()), get_short_text(in)};
  if (in.get<u8>() != 0) error.request = in.get<RequestId>();
  return error;
}

Packet encode(const UcxAddress& message) {
  Writer out;
  out.put_text(message.address);
  for (const u64 word : message.token) out.put(word);
  out.put_text(message.refusal.substr(0, kShortTextBytesMax));
  return make_packet(FrameType::ucx_address, out.bytes());
}

UcxAddress decode_ucx_address(Reader in) {
  return {in.get_text(), {in.get<u64>(), in.get<u64>()}, get_short_text(in)};
}

std::vector<u8> encode_ucx_header(const UcxToken& token, u64 number) {
  Writer out;
  for (const u64 word : {token[0], token[1], number}) out.put(word);
  return out.take();
}

std::optional<u64> decode_ucx_header(std::span<const u8> header, const UcxToken& token) {
  if (header.size() != sizeof token + sizeof(u64)) return {};
  Reader in(header);
  u64 difference = 0;
  for (const u64 word : token) difference |= word ^ in.get<u64>();
  return difference == 0 ? std::optional(in.get<u64>()) : std::nullopt;
}

}  // namespace dragon::protocol
