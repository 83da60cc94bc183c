global int calls = 40; kernel void t(global int *p) { p[get_global_id(0)] = calls + V; }
