// The two kinds of queue behind the double's objects.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <mutex>
#include <vector>

namespace verbs_double {

// A FIFO that reuses its slots, and so their buffers: steady traffic allocates nothing.
template <class T>
class Ring {
 public:
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](size_t index) { return slots_[(head_ + index) % slots_.size()]; }
  T& front() { return slots_[head_]; }
  void clear() { size_ = 0; }

  // The slot still holds whatever it held last.
  T& push() {
    if (size_ == slots_.size()) {
      std::rotate(slots_.begin(), slots_.begin() + head_, slots_.end());
      head_ = 0;
      slots_.resize(2 * size_ + 1);
    }
    return (*this)[size_++];
  }

  void pop() {
    head_ = (head_ + 1) % slots_.size();
    --size_;
  }

 private:
  std::vector<T> slots_;
  size_t head_ = 0;
  size_t size_ = 0;
};

// Events behind a descriptor that is readable while any is waiting.
template <class T>
class EventQueue {
 public:
  EventQueue() = default;
  EventQueue(const EventQueue&) = delete;
  EventQueue& operator=(const EventQueue&) = delete;
  ~EventQueue() { close(fd_); }

  int fd() const { return fd_; }
  const std::deque<T>& waiting() const { return events_; }

  void push(T event) {
    events_.push_back(std::move(event));
    eventfd_write(fd_, 1);
  }

  // Returns 0 once an event is waiting, or an errno. It blocks unless the caller has set O_NONBLOCK.
  int wait(std::unique_lock<std::mutex>& lock) {
    while (events_.empty()) {
      if (fcntl(fd_, F_GETFL) & O_NONBLOCK) return EAGAIN;
      pollfd readable{fd_, POLLIN, 0};
      lock.unlock();
      const int error = poll(&readable, 1, -1) < 0 ? errno : 0;
      lock.lock();
      if (error) return error;
    }
    return 0;
  }

  T pop() {
    T event = std::move(events_.front());
    events_.pop_front();
    clear_readiness_if_empty();
    return event;
  }

  template <class Predicate>
  void discard(Predicate matches) {
    if (std::erase_if(events_, matches) > 0) clear_readiness_if_empty();
  }

 private:
  void clear_readiness_if_empty() {
    eventfd_t count = 0;
    if (events_.empty()) eventfd_read(fd_, &count);
  }

  int fd_ = eventfd(0, EFD_CLOEXEC);
  std::deque<T> events_;
};

}  // namespace verbs_double
