// compiler MODEL OUT.so: compiles with libtenon.
#include <stdio.h>
#include <tenon/compiler.h>

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  TenonCompiler *compiler = tenon_compiler_new();
  TenonStatus status = tenon_compiler_compile(compiler, argv[1], argv[2]);
  if (status) fprintf(stderr, "%s\n", tenon_compiler_error(compiler));
  tenon_compiler_free(compiler);
  return status != TENON_OK;
}
