// Writes names and strings so that any of them reads back, here and in Python.
#include <string.h>

#include "ir/spell.h"

static const char python_words[] =
    " False None True and as assert async await break class continue def del elif else except"
    " finally for from global if import in is lambda nonlocal not or pass raise return try while"
    " with yield ";
static const char number_words[] = " inf nan ";
// These may be names, but mean something where a call or a size could stand.
static const char builtin_words[] = " constant prefetch storage store view workers ";
// A call of a function with such a name would read as something else.
static const char call_words[] =
    " allocate atomic_add await_copies barrier branch check commit_copies compute"
    " constant copy_async loop output"
    " output_tensor prefetch storage store view ";

static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

static bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_' ||
         is_digit(letter);
}

static bool is_among(const char *words, const char *word, size_t size) {
  for (const char *space = words; space[1]; space = strchr(space + 1, ' '))
    if (space[1] == *word && strncmp(space + 1, word, size) == 0 && space[size + 1] == ' ')
      return true;
  return false;
}

bool spell_is_name(const char *text) {
  size_t size = strlen(text);
  if (!is_word_letter(*text) || is_digit(*text)) return false;
  for (size_t i = 0; i < size; i++)
    if (!is_word_letter(text[i + (text[i] == '.')])) return false;
  return !is_among(python_words, text, size) && !is_among(number_words, text, size);
}

const char *spell_undotted(Context *c, Name name) {
  const char *dot = strchr(name, '.');
  if (!dot) return name;
  return format(c, "%.*s" RAISED_DOT "%s", (int)(dot - name), name, spell_undotted(c, dot + 1));
}

const char *spell_name(Context *c, Name name) {
  if (!strchr(name, '.')) return name;
  for (const char *part = name;; part++) {
    size_t size = strcspn(part, ".");
    if (is_digit(*part) || is_among(python_words, part, size)) return spell_undotted(c, name);
    part += size;
    if (!*part) return name;
  }
}

const char *spell_identifier(Context *c, const char *text) {
  Text word = {0};
  bool gap = false; // each run of other characters becomes one `_`, except at the ends
  for (const char *p = text; *p; p++) {
    if (is_word_letter(*p)) {
      if (word.size ? gap : is_digit(*p)) text_add(c, &word, word.size ? "_" : "v");
      text_add_bytes(c, &word, p, 1);
    }
    gap = !is_word_letter(*p);
  }
  if (!word.size) return "v";
  if (!spell_is_name(word.bytes) || is_among(builtin_words, word.bytes, word.size))
    text_add(c, &word, "_");
  return word.bytes;
}

const char *spell_function(Context *c, const char *name) {
  DType type;
  bool taken = is_among(call_words, name, strlen(name)) || dtype_parse(name, &type);
  return taken ? format(c, "%s_", name) : name;
}

// The size of the UTF-8 character at `p`; 0 if it is malformed or a control character.
int spell_character_size(const unsigned char *p) {
  static const unsigned least[] = {0, 0, 0xa0, 0x800, 0x10000};
  if (*p < 0x80) return *p >= ' ' && *p != 0x7f;
  if (*p < 0xc0 || *p >= 0xf8) return 0;
  int size = 2 + (*p >= 0xe0) + (*p >= 0xf0);
  unsigned code = *p & (0x7fu >> size);
  for (int i = 1; i < size; i++) {
    if ((p[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (p[i] & 0x3f);
  }
  bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[size] && code <= 0x10ffff && !surrogate ? size : 0;
}

const char *spell_string(Context *c, const char *string) {
  static const char meant[] = "\n\t\r\\\"", written[] = "ntr\\\"";
  Text text = {0};
  text_add(c, &text, "\"");
  for (const unsigned char *p = (const unsigned char *)string; *p;) {
    const char *escaped = strchr(meant, *p);
    int size = spell_character_size(p);
    if (escaped)
      text_format(c, &text, "\\%c", written[escaped - meant]);
    else if (size)
      text_add_bytes(c, &text, p, (size_t)size);
    else
      text_format(c, &text, "\\x%02x", *p);
    p += size ? size : 1;
  }
  text_add(c, &text, "\"");
  return text_string(&text);
}

const char *spell_literally(Context *c, const char *text) {
  Text doubled = {0};
  for (const char *p = text; *p; p++) {
    text_add_bytes(c, &doubled, p, 1);
    if (*p == '{' || *p == '}') text_add_bytes(c, &doubled, p, 1);
  }
  return text_string(&doubled);
}

const char *spell_message(Context *c, Message message) {
  Text text = {0};
  int used = 0;
  for (const char *p = message.text; *p; p++) {
    if (p[0] == '{' && p[1] == '}' && used < message.values.count) {
      text_add(c, &text, spell_expr(c, message.values.items[used++]));
      p++;
      continue;
    }
    text_add_bytes(c, &text, p, 1);
    p += (*p == '{' || *p == '}') && p[1] == *p;
  }
  return text_string(&text);
}
