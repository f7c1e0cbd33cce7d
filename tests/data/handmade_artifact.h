// The header of handmade_artifact.c, in the form that the compiler writes.
#ifndef TENON_MODEL_scores_H
#define TENON_MODEL_scores_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct scores_instance scores_instance;

scores_instance *scores_open(int threads);
int scores_output_shapes(const scores_instance *instance, int64_t batch, int64_t y_shape[2],
                         int64_t positive_shape[1]);
int scores_run(scores_instance *instance, int64_t batch, const float *x, const int64_t *rows,
               float *y, float **positive, int64_t positive_shape[1]);
void scores_free(void *data);
const char *scores_error(void);
void scores_close(scores_instance *instance);

#ifdef __cplusplus
}
#endif

#endif
