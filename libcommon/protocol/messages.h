// The short messages of dragon-protocol(7), as values. Decoding throws Malformed.
#pragma once

#include <optional>

#include "model/worker_info.h"
#include "protocol/frame.h"

namespace dragon::protocol {

using RequestId = u64;
using DeviceId = u16;

constexpr DeviceId kAnyDevice = 0xffff;

struct Features {
  bool lz4 = false;
  bool references = false;
  bool ucx = false;
};

// Each priority gets four times the share of a busy server that the one below gets.
enum class Priority { low, normal, high };

struct Hello {
  u16 version = kVersion;
  Features features;
  // A probe does not count toward --max-clients, and may make only a few small requests.
  bool is_probe = false;
  // Connections from one host with the same number are one client.
  u64 client = 0;
  Priority priority = Priority::normal;
  // A gateway is answered before the devices are ready, or two gateways could deadlock.
  bool is_gateway = false;
};

struct DeviceStatus {
  DeviceId id = 0;
  WorkerKind kind = WorkerKind::cpu;
  std::string name;
  std::string fault;  // Why it was withdrawn. Empty while it works.
  Abilities abilities;
  u64 memory_bytes = 0;
  u64 memory_bytes_used = 0;
  u32 queued = 0;
  u64 bytes_done = 0;
  std::optional<u8> utilisation_percent{};
  std::optional<u8> celsius{};
  u64 blocks_done = 0;
  u64 errors = 0;
  std::vector<u64> route{};  // As in WorkerInfo, so it excludes the server that sends it.
};

struct Capabilities {
  Features features;
  std::string software;
  std::string host;
  std::string machine_id;
  u32 window_requests = 0;
  u64 window_bytes = 0;
  u64 request_bytes_max = 0;
  u16 connections_max = 0;
  u32 clients = 0;
  u32 clients_max = 0;
  std::vector<DeviceStatus> devices;
  std::vector<std::string> exports;
  std::vector<std::string> warnings;
  u64 server = 0;  // Random, and new with each start.
};

// The values are part of the protocol.
enum class ErrorCode : u16 {
  // Errors of the connection, which the server then closes.
  malformed = 1,
  wrong_version,
  not_allowed,
  wrong_key,
  busy,
  stopping,
  too_slow,
  // Errors of one request.
  damaged = 32,
  refused,
  not_exported,
  device_lost,
  failed,
  deferred,
};

struct ErrorMessage {
  ErrorCode code;
  std::string text;
  std::optional<RequestId> request{};
};

// Random, and made by the server for one connection.
using UcxToken = std::array<u64, 2>;

// The client's has only an address. The server answers with its own and a token, or with a refusal.
struct UcxAddress {
  std::string address;
  UcxToken token{};
  std::string refusal{};
};

Packet encode(const Hello& hello);
Packet encode(const Capabilities& capabilities);
Packet encode(const ErrorMessage& error);
Packet encode(const UcxAddress& message);
std::vector<u8> encode_ucx_header(const UcxToken& token, u64 number);

Hello decode_hello(Reader in);
Capabilities decode_capabilities(Reader in);
ErrorMessage decode_error(Reader in);
UcxAddress decode_ucx_address(Reader in);
// Returns the message's number, or nullopt unless it has the token. It does not throw.
std::optional<u64> decode_ucx_header(std::span<const u8> header, const UcxToken& token);

}  // namespace dragon::protocol
