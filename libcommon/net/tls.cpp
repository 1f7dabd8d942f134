#include "net/tls.h"

#include <algorithm>
#include <utility>

#include "base/limits.h"
#include "base/text.h"
#include "net/openssl.h"

namespace dragon::net {
namespace {

class TlsStream final : public Stream, private Stream::Receiver {
 public:
  TlsStream(std::unique_ptr<Stream> transport, KeyPtr key, Side side)
      : transport_(std::move(transport)), key_(std::move(key)), ssl_(SSL_new(key_->context(side))) {
    openssl::require(ssl_ != nullptr);
    BIO* const bio = BIO_new(memory_method());
    openssl::require(bio != nullptr);
    BIO_set_data(bio, this);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl_.get(), bio, bio);
    side == Side::client ? SSL_set_connect_state(ssl_.get()) : SSL_set_accept_state(ssl_.get());
  }

  void read_into(Stream::Receiver& receiver) override {
    receiver_ = &receiver;
    is_paused_ = false;
    decrypt();
  }

  void pause() override {
    is_paused_ = true;
    transport_->pause();
  }

  void write(std::vector<SharedBytes> pieces, std::function<void()> written) override {
    if (has_ended_) return;
    if (!is_established_) return pending_writes_.push_back({std::move(pieces), std::move(written)});
    size_t bytes = 0;
    for (const SharedBytes& piece : pieces) bytes += piece.bytes.size();
    constexpr size_t kRecordOverhead = 32;
    outgoing_.reserve(bytes +
                      (bytes / SSL3_RT_MAX_PLAIN_LENGTH + pieces.size() + 1) * kRecordOverhead);
    ERR_clear_error();
    // OpenSSL never changes keys by itself.
    bytes_under_key_ += bytes;
    if (bytes_under_key_ > limits::kBytesPerTrafficKey &&
        SSL_key_update(ssl_.get(), SSL_KEY_UPDATE_NOT_REQUESTED) == 1) {
      bytes_under_key_ = bytes;
    }
    for (const auto& [owner, piece] : pieces) {
      size_t taken = 0;
      if (!piece.empty() && SSL_write_ex(ssl_.get(), piece.data(), piece.size(), &taken) != 1)
        return ended({Ending::Kind::broken, "TLS: " + openssl::last_error()});
    }
    flush(std::move(written));
  }

  void shut_down() override {
    if (is_established_ && !has_ended_) SSL_shutdown(ssl_.get());
    flush();
    transport_->shut_down();
  }

  Stream& transport() override { return *transport_; }
  u64 bytes_in() const override { return transport_->bytes_in(); }
  u64 bytes_out() const override { return transport_->bytes_out(); }

 private:
  static constexpr size_t kIncomingBytes = 64 * kKiB;

  struct PendingWrite {
    std::vector<SharedBytes> pieces;
    std::function<void()> written;
  };

  // OpenSSL's own memory BIOs would copy everything once more.
  static const BIO_METHOD* memory_method() {
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* const made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream");
      openssl::require(made != nullptr);
      BIO_meth_set_read_ex(made, read_incoming);
      BIO_meth_set_write_ex(made, write_outgoing);
      BIO_meth_set_ctrl(
          made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
      return made;
    }();
    return method;
  }

  static int read_incoming(BIO* bio, char* into, size_t size, size_t* count) {
    std::span<const u8>& unread = static_cast<TlsStream*>(BIO_get_data(bio))->unread_;
    *count = std::min(size, unread.size());
    std::copy_n(unread.begin(), *count, reinterpret_cast<u8*>(into));
    unread = unread.subspan(*count);
    BIO_clear_retry_flags(bio);
    if (*count == 0) BIO_set_retry_read(bio);
    return *count != 0 ? 1 : 0;
  }

  static int write_outgoing(BIO* bio, const char* from, size_t size, size_t* count) try {
    std::vector<u8>& outgoing = static_cast<TlsStream*>(BIO_get_data(bio))->outgoing_;
    const std::span<const u8> bytes = as_bytes({from, size});
    outgoing.insert(outgoing.end(), bytes.begin(), bytes.end());
    *count = size;
    return 1;
  } catch (const std::bad_alloc&) {
    return 0;
  }

  // The transport is read only when all that it gave has been used.
  std::span<u8> room() override { return incoming_.bytes(); }

  void received(size_t count) override {
    unread_ = incoming_.bytes().first(count);
    const bool is_record = unread_[0] == SSL3_RT_HANDSHAKE || unread_[0] == SSL3_RT_ALERT;
    if (bytes_in() == count && !is_record)
      return ended({Ending::Kind::not_tls, {unread_.begin(), unread_.end()}});
    decrypt();
  }

  void ended(const Ending& ending) override {
    if (std::exchange(has_ended_, true)) return;
    pause();
    flush();
    receiver_->ended(ending);
  }

  void decrypt() {
    // The receiver may call read_into() from inside its own callback.
    if (std::exchange(is_decrypting_, true)) return;
    while (!is_paused_ && !has_ended_ && (is_established_ ? read_record() : continue_handshake())) {
    }
    is_decrypting_ = false;
    flush();
    if (!is_paused_ && !has_ended_) transport_->read_into(*this);
  }

  // These two return whether there may be more to do.
  bool continue_handshake() {
    ERR_clear_error();
    const int status = SSL_do_handshake(ssl_.get());
    if (status != 1 && SSL_get_error(ssl_.get(), status) == SSL_ERROR_WANT_READ) return false;
    // A handshake can succeed without the pre-shared key; SSL_session_reused() shows it was used.
    if (status != 1 || SSL_session_reused(ssl_.get()) != 1) {
      ended({Ending::Kind::wrong_key, "the TLS handshake failed: " + openssl::last_error()});
      return false;
    }
    is_established_ = true;
    for (PendingWrite& pending : std::exchange(pending_writes_, {}))
      write(std::move(pending.pieces), std::move(pending.written));
    return true;
  }

  bool read_record() {
    const std::span<u8> into = receiver_->room();
    size_t count = 0;
    ERR_clear_error();
    if (SSL_read_ex(ssl_.get(), into.data(), into.size(), &count) == 1) {
      receiver_->received(count);
      return true;
    }
    const int error = SSL_get_error(ssl_.get(), 0);
    if (error == SSL_ERROR_ZERO_RETURN) {
      ended({Ending::Kind::closed, "closed by the other end"});
    } else if (error != SSL_ERROR_WANT_READ) {
      ended({Ending::Kind::broken, "TLS: " + openssl::last_error()});
    }
    return false;
  }

  void flush(std::function<void()> written = {}) {
    if (!outgoing_.empty())
      transport_->write({share(std::exchange(outgoing_, {}))}, std::move(written));
  }

  std::unique_ptr<Stream> transport_;
  KeyPtr key_;
  Buffer incoming_{kIncomingBytes};
  std::span<const u8> unread_;
  std::vector<u8> outgoing_;
  openssl::Connection ssl_;
  std::vector<PendingWrite> pending_writes_;
  Stream::Receiver* receiver_ = nullptr;
  u64 bytes_under_key_ = 0;
  bool is_established_ = false;
  bool is_paused_ = true;
  bool is_decrypting_ = false;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<Stream> secure(std::unique_ptr<Stream> transport, KeyPtr key, Side side) {
  if (!key) return transport;
  return std::make_unique<TlsStream>(std::move(transport), std::move(key), side);
}

}  // namespace dragon::net
