#include "api/actor.hpp"

#include <map>
#include <mutex>
#include <set>

#include "provider/providers.hpp"

namespace cm {
namespace {

constexpr std::size_t completion_block_size = 256;

// It has no destructor, so that a context that is destroyed as the thread ends can still use it.
struct SpareBlocks {
  void* blocks[8];
  std::size_t count;
  std::size_t room;
  bool was_opened;
};
thread_local SpareBlocks spare_blocks{};

struct SpareBlockOwner {
  SpareBlockOwner() { spare_blocks.room = std::size(spare_blocks.blocks); }
  ~SpareBlockOwner() {
    spare_blocks.room = 0;
    while (spare_blocks.count > 0) ::operator delete(spare_blocks.blocks[--spare_blocks.count]);
  }
};

}  // namespace

void* detail::allocate_completion(std::size_t size) {
  if (size <= completion_block_size && spare_blocks.count > 0)
    return spare_blocks.blocks[--spare_blocks.count];
  return ::operator new(std::max(size, completion_block_size));
}

void detail::free_completion(void* block, std::size_t size) noexcept {
  if (!std::exchange(spare_blocks.was_opened, true)) {
    thread_local const SpareBlockOwner owner;
  }
  if (size > completion_block_size || spare_blocks.count == spare_blocks.room)
    return ::operator delete(block);
  spare_blocks.blocks[spare_blocks.count++] = block;
}

/// The actors and providers of one io_context.
class ContextRegister final : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit ContextRegister(asio::execution_context& owner) : service(owner) {}

  void add(Actor* actor) {
    const std::lock_guard held(mutex_);
    actors_.insert(actor);
  }
  void remove(Actor* actor) {
    const std::lock_guard held(mutex_);
    actors_.erase(actor);
  }

  std::map<std::string, std::weak_ptr<SharedProvider>> providers;  ///< Only for the context's thread.

 private:
  void shutdown() override {
    std::vector<std::shared_ptr<Actor>> alive;
    alive.reserve(actors_.size());
    for (Actor* actor : actors_) alive.push_back(actor->shared_from_this());
    for (const auto& actor : alive) actor->abandon();
  }

  std::mutex mutex_;
  std::set<Actor*> actors_;
};

SharedProvider::SharedProvider(asio::io_context& context, const std::string& name)
    : loop(context), provider(make_provider(name, loop)) {}

Actor::Actor(asio::io_context& context)
    : loop_(context),
      register_(asio::use_service<ContextRegister>(static_cast<asio::execution_context&>(context))) {
  register_.add(this);
}

Actor::~Actor() {
  register_.remove(this);
}

std::shared_ptr<SharedProvider> Actor::share_provider(const std::string& name) {
  std::weak_ptr<SharedProvider>& known = register_.providers[name];
  std::shared_ptr<SharedProvider> provider = known.lock();
  if (!provider) known = provider = std::make_shared<SharedProvider>(context(), name);
  return provider;
}

void Actor::post_abort(std::shared_ptr<void> actor, std::uint64_t operation) {
  post(std::static_pointer_cast<Actor>(std::move(actor)),
       [operation](Actor& self) { self.abort(operation); });
}

}  // namespace cm
