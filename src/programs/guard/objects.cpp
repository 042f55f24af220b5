#include "programs/guard/objects.h"

namespace tranche::guard {

Objects::Object* Objects::find(ObjectName name) const {
  Object* object = buckets_[bucket_of(name)];
  while (object != nullptr && object->name != name) object = object->next;
  return object;
}

std::optional<std::uint32_t> Objects::card_of(ObjectName name) const {
  const Object* object = find(name);
  if (object == nullptr) return std::nullopt;
  return object->card;
}

void Objects::insert(const Object& object, Tally& tally) {
  // The driver has just accepted this name, so whatever had it before is gone.
  remove(object.name, tally);
  // Without host memory to remember it by, video memory stays charged until the process ends.
  Object* stored = make(object);
  if (stored == nullptr) return;
  Object*& head = buckets_[bucket_of(object.name)];
  stored->next = head;
  head = stored;
}

void Objects::add_device(ObjectName name, rm::Handle parent, std::uint32_t card, Tally& tally) {
  insert({name, parent, card, nullptr, nullptr}, tally);
}

void Objects::add_memory(ObjectName name, rm::Handle parent, std::uint32_t card,
                         std::uint64_t bytes, Tally& tally) {
  // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): see `insert`.
  insert({name, parent, card, make(Memory{bytes, 1}), nullptr}, tally);
}

void Objects::duplicate(ObjectName source, ObjectName name, rm::Handle parent, Tally& tally) {
  const Object* original = find(source);
  if (original == nullptr) return;
  if (original->memory != nullptr) ++original->memory->handles;
  insert({name, parent, original->card, original->memory, nullptr}, tally);
}

// NOLINTBEGIN(misc-no-recursion): the tree is client, device, subdevice, memory.
void Objects::remove_children(ObjectName parent, Tally& tally) {
  for (Object*& head : buckets_) {
    for (const Object* object = head; object != nullptr;) {
      if (ObjectName{object->name.client, object->parent} == parent) {
        remove(object->name, tally);
        object = head;
      } else {
        object = object->next;
      }
    }
  }
}

void Objects::remove(ObjectName name, Tally& tally) {
  Object** link = &buckets_[bucket_of(name)];
  while (*link != nullptr && (*link)->name != name) link = &(*link)->next;
  Object* object = *link;
  const bool is_client = name.handle == name.client;
  const bool is_device = object != nullptr && object->memory == nullptr;
  if (object != nullptr) {
    *link = object->next;
    if (object->memory != nullptr && --object->memory->handles == 0) {
      tally.refund(object->card, object->memory->bytes);
      std::free(object->memory);
    }
    std::free(object);
  }
  if (is_client || is_device) remove_children(name, tally);
}
// NOLINTEND(misc-no-recursion)

}  // namespace tranche::guard
