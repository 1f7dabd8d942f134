// The fuzz targets for what dragon-diff takes from another machine or from a file server.
#include "tools/diff/exchange.h"

#include <unistd.h>

#include "base/text.h"
#include "fuzz/fuzz.h"
#include "tools/diff/acl.h"
#include "tools/diff/channel.h"

namespace dragon::fuzz {

// Each message is tried in both directions.
void exchange(Input input) try {
  put_on_standard_input(input);
  diff::MessageReader in(STDIN_FILENO);
  diff::FromSideCodec decoder;
  diff::FromSideCodec encoder;
  diff::FromSideCodec second_decoder;
  while (const std::optional<std::string_view> encoded = in.next()) {
    try {
      diff::decode_to_side(*encoded);
    } catch (const protocol::Malformed&) {
      // It may still be a message from a side.
    }
    const diff::FromSide message = decoder.decode(*encoded);
    const diff::FromSide again = second_decoder.decode(encoder.encode(message));
    if (const auto* entry = std::get_if<diff::Entry>(&message)) {
      insist(entry->path == std::get<diff::Entry>(again).path, "an entry reads back");
      insist(entry->path.starts_with('.') && entry->path.find("/../") == std::string::npos,
             "a path stays beneath the root");
    }
  }
} catch (const protocol::Malformed&) {
  // The connection ends here.
}

std::vector<Bytes> exchange_seeds() {
  const diff::Attributes attributes{S_IFREG | 0644, "0", "0", {{"user.a", "b"}}};
  diff::FromSideCodec codec;
  protocol::Writer out;
  for (const std::string& message :
       {codec.encode(diff::Hello{"machine", "boot"}),
        codec.encode(diff::Entry{.path = ".", .attributes = {S_IFDIR}}),
        codec.encode(diff::Entry{.path = "./a", .attributes = attributes}),
        codec.encode(diff::Entry{diff::Entry::Kind::unreadable, "./b/", "cause"}),
        codec.encode(diff::FileRead{std::string(diff::kDigestBytes, 'x'), true}),
        codec.encode(diff::EndOfEntries{}), diff::encode(diff::Request{"root", {"*.tmp"}})}) {
    out.put_varint(message.size());
    out.put_bytes(as_bytes(message));
  }
  return {{out.bytes().begin(), out.bytes().end()}};
}

void acl(Input input) {
  for (const char* name :
       {"system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl"}) {
    const auto by_number = [](u32 id, bool /*is_group*/) { return std::to_string(id); };
    insist(diff::acl_in({name, std::string(as_text(input))}, by_number).has_value(),
           "even a damaged ACL is compared");
  }
}

}  // namespace dragon::fuzz
