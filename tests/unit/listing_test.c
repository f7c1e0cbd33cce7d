// The packed text of an artifact's kernels.
#include "driver/listing.h"

#include <stdlib.h>

#include "runtime/listing.h"
#include "support/test.h"

// A small alphabet gives matches of every length, overlapping ones too.
static const char *random_text(Context *c, unsigned *seed) {
  int length = rand_r(seed) % 400, letters = 1 + rand_r(seed) % 3;
  char *text = allocate(c, (size_t)length + 1);
  FOR_RANGE (i, length) text[i] = "a\xffz"[rand_r(seed) % letters];
  return text;
}

static Listing random_listing(Context *c, int count, unsigned *seed) {
  Listing listing = {0};
  FOR_RANGE (i, count) {
    KernelText kernel = {.name = "k", .trace = ""};
    kernel.definition = random_text(c, seed);
    kernel.source = random_text(c, seed);
    PUSH(c, listing, kernel);
  }
  return listing;
}

TEST(listings_come_back_as_they_were) {
  unsigned seed = 1;
  FOR_RANGE (round, 100) {
    Listing before = random_listing(c, round % 5, &seed);
    Listing after = listing_unpack(c, listing_pack(c, before));
    assert_int_equal(after.count, before.count);
    FOR_RANGE (i, before.count) {
      assert_string_equal(after.items[i].definition, before.items[i].definition);
      assert_string_equal(after.items[i].source, before.items[i].source);
    }
  }
}

TEST(a_repeated_kernel_costs_a_few_bytes) {
  Listing listing = random_listing(c, 1, &(unsigned){2});
  size_t one = listing_pack(c, listing).size;
  KernelText kernel = listing.items[0];
  FOR_RANGE (i, 50) PUSH(c, listing, kernel);
  assert_in_range(listing_pack(c, listing).size, one, one + 16);
}

static void assert_damaged(Context *c, Bytes packed) {
  assert_fails(c, "damaged", listing_unpack(c, packed));
}

// The buffers are malloc's, so that a sanitizer sees any step outside them.
TEST(damage_is_noticed_or_stays_in_bounds) {
  Bytes packed = listing_pack(c, random_listing(c, 2, &(unsigned){3}));
  for (size_t size = 1; size < packed.size; size++) assert_damaged(c, (Bytes){packed.data, size});
  int refused = 0;
  for (size_t at = 2; at < packed.size; at++) {
    unsigned char *spoilt = memcpy(malloc(packed.size), packed.data, packed.size);
    spoilt[at] ^= 0xc5;
    TenonListingReader reader = {spoilt, spoilt + packed.size};
    size_t size = tenon_listing_number(&reader);
    char *text = malloc((uint32_t)size);
    refused += !tenon_listing_expand(&reader, text, size);
    free(text);
    free(spoilt);
  }
  assert_true(refused > 0);
}

int main(void) {
  return RUN_TESTS(cmocka_unit_test(listings_come_back_as_they_were),
                   cmocka_unit_test(a_repeated_kernel_costs_a_few_bytes),
                   cmocka_unit_test(damage_is_noticed_or_stays_in_bounds));
}
