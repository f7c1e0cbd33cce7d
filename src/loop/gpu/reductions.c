#include "loop/gpu/team.h"
StmtList reduce_across_threads(Team *team, StmtList body) {
  (void)team;
  return body;
}
