// Lanes: the streams, device memory and recordings that calls reuse. A call has one to itself, so
// an instance keeps as many as it has ever had calls at once.
//
// A call on a lent stream may return before the device is done. Its lane then serves only later
// calls on that stream, which the stream itself puts in order.
#include <stdlib.h>
#include <string.h>

#include "runtime/embed/device_host.h"

// A lent stream may never come back, so only this many lanes wait for theirs.
enum { MOST_PENDING_LANES = 8 };

// The link to the first idle lane that waits for this stream, or to the end of the list.
static TenonLane **lane_link(TenonDevice *device, const void *pending) {
  TenonLane **link = &device->idle;
  while (*link && (*link)->pending != pending) link = &(*link)->next;
  return link;
}

TenonLane *tenon_lane_take(TenonDevice *device, void *lent) {
  pthread_mutex_lock(&device->mutex);
  TenonLane **link = lane_link(device, lent);
  if (!*link) link = lane_link(device, NULL);
  TenonLane *lane = *link;
  if (lane) *link = lane->next;
  pthread_mutex_unlock(&device->mutex);
  if (lane || !(lane = calloc(1, sizeof *lane))) return lane;
  if ((lane->stream = device->table->create_stream(device->handle))) return lane;
  free(lane);
  return NULL;
}

bool tenon_lane_may_stay(TenonDevice *device, const TenonLane *lane) {
  if (lane->pending) return true;
  int pending = 0;
  pthread_mutex_lock(&device->mutex);
  for (const TenonLane *other = device->idle; other; other = other->next)
    pending += other->pending != NULL;
  pthread_mutex_unlock(&device->mutex);
  return pending < MOST_PENDING_LANES;
}

void tenon_lane_return(TenonDevice *device, TenonLane *lane) {
  pthread_mutex_lock(&device->mutex);
  lane->next = device->idle;
  device->idle = lane;
  pthread_mutex_unlock(&device->mutex);
}

static void replay_forget(const TenonDevice *device, TenonReplay *replay) {
  if (replay->recording) device->table->discard(device->handle, replay->recording);
  free(replay->key);
  *replay = (TenonReplay){0};
}

static void lane_forget_replays(const TenonDevice *device, TenonLane *lane) {
  for (size_t i = 0; i < sizeof lane->replays / sizeof *lane->replays; i++)
    replay_forget(device, &lane->replays[i]);
}

static void block_free(const TenonDevice *device, TenonDeviceBlock *block) {
  if (block->buffer) device->table->free(device->handle, block->buffer);
  *block = (TenonDeviceBlock){0};
}

void tenon_lane_destroy(const TenonDevice *device, TenonLane *lane) {
  lane_forget_replays(device, lane);
  block_free(device, &lane->workspace);
  block_free(device, &lane->staging);
  block_free(device, &lane->fault);
  while (lane->spares) {
    TenonSpareBlock *spare = lane->spares;
    lane->spares = spare->next;
    block_free(device, &spare->block);
    free(spare);
  }
  device->table->destroy_stream(device->handle, lane->stream);
  free(lane);
}

// Recordings hold the old block's address, so they go with it. A block that has grown once gets
// room to spare, since sizes tend to creep up.
int32_t tenon_lane_reserve(const TenonDevice *device, TenonLane *lane, TenonDeviceBlock *block,
                           int64_t bytes) {
  if (bytes <= block->bytes) return 0;
  int64_t roomy = block->bytes + block->bytes / 4;
  if (block->buffer) {
    if (lane->pending && device->table->synchronise(device->handle, lane->pending)) return 1;
    lane_forget_replays(device, lane);
    block_free(device, block);
  }
  if (roomy > bytes && (block->buffer = device->table->allocate(device->handle, roomy)))
    block->bytes = roomy;
  else if ((block->buffer = device->table->allocate(device->handle, bytes)))
    block->bytes = bytes;
  return !block->buffer;
}

void *tenon_lane_hold(const TenonDevice *device, TenonLane *lane, int64_t bytes) {
  TenonSpareBlock *best = NULL;
  for (TenonSpareBlock *spare = lane->spares; spare; spare = spare->next)
    if (!spare->is_held &&
        (!best || tenon_block_suits_better(spare->block.bytes, best->block.bytes, bytes)))
      best = spare;
  if (!best) {
    if (!(best = calloc(1, sizeof *best))) return NULL;
    best->next = lane->spares;
    lane->spares = best;
  }
  best->is_held = !tenon_lane_reserve(device, lane, &best->block, bytes > 0 ? bytes : 1);
  return best->is_held ? best->block.buffer : NULL;
}

void tenon_lane_drop(TenonLane *lane, const void *buffer) {
  for (TenonSpareBlock *spare = lane->spares; spare; spare = spare->next)
    if (!buffer || spare->block.buffer == buffer) spare->is_held = false;
}

TenonReplay *tenon_lane_recall(const TenonDevice *device, TenonLane *lane, const int64_t *key,
                               size_t key_bytes) {
  TenonReplay *oldest = lane->replays;
  for (size_t i = 0; i < sizeof lane->replays / sizeof *lane->replays; i++) {
    TenonReplay *replay = &lane->replays[i];
    if (replay->key && replay->key_bytes == key_bytes && !memcmp(replay->key, key, key_bytes)) {
      replay->last_use = ++lane->uses;
      return replay;
    }
    if (replay->last_use < oldest->last_use) oldest = replay;
  }
  replay_forget(device, oldest);
  int64_t *copy = malloc(key_bytes);
  if (copy)
    *oldest = (TenonReplay){memcpy(copy, key, key_bytes), key_bytes, .last_use = ++lane->uses};
  return NULL;
}
