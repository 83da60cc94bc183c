//! The layout and the initial values of variables.

use super::run;

#[test]
fn private_variables_get_all_their_room() {
    let declarations = "typedef union { global int *far; int near[8]; } Either;";
    let body = "for (int i = 0; i < 32; i++) room[i] = i;
        global int *a[2][2] = {{room, room + 1}, {room + 2, room + 3}};
        global int *b[2][2] = {{room + 10, room + 11}, {room + 12, room + 13}};
        PUT(*a[one][one]); PUT(*b[one][one - 1]);
        Either x, y; x.far = room + 4; y.far = room + 5;
        int p = *x.far, q = *y.far;
        for (int k = 0; k < 8; k++) { x.near[k] = p + k; y.near[k] = 100 * q + k; }
        PUT(x.near[6 * one]); PUT(y.near[one]);
        char aligned[3] __attribute__((aligned(512))); aligned[one] = 1;
        PUT((size_t)aligned % 512);";
    assert_eq!(run(declarations, body), [3, 12, 10, 501, 0]);
}

#[test]
fn an_array_member_may_have_no_length() {
    let declarations = "typedef struct { short count; int items[]; } List;
        constant List fixed = {2, {70, 80}};";
    let body = "room[3] = 9; PUT(((global List *)room)->items[2 * one]); PUT(fixed.items[one]);";
    assert_eq!(run(declarations, body), [9, 80]);
}

#[test]
fn tables_may_be_long() {
    let entry = |i: i64| (i * 7 + (i >> 8)) % 251;
    let entries: Vec<_> = (0..140_001).map(|i| entry(i).to_string()).collect();
    let addresses: Vec<_> = (0..20_000).map(|i| format!("bytes + {}", 7 * i)).collect();
    let declarations = format!(
        "constant uchar bytes[] = {{{}}};
        constant uchar *constant addresses[] = {{{}}};
        global int sparse[1 << 20] = {{1, [1000] = 2}};",
        entries.join(","),
        addresses.join(",")
    );
    let body = "PUT(bytes[65535 * one]); PUT(bytes[140000 * one]); PUT(*addresses[19999 * one]);
        PUT(sparse[1000 * one]); PUT(sparse[(one << 20) - 1]);";
    assert_eq!(run(&declarations, body), [entry(65535), entry(140_000), entry(139_993), 2, 0]);
}

#[test]
fn initial_values_may_be_addresses() {
    let declarations = "constant int primes[4] = {2, 3, 5, 7};
        constant ulong later = (ulong)&primes[2];
        global int numbers[3] = {10, 11, 12};
        int *global cursor = &numbers[1];
        global struct __attribute__((packed)) { char tag; constant char *text; local int *none; half3 h; }
            record = {1, \"word\" + 1, 0, {1, 2, 3}};";
    let body = "PUT(*(constant int *)later); PUT(*cursor); PUT(to_global(cursor) == numbers + 1);
        PUT(*record.text); PUT(record.none == 0); PUT(record.h.z);";
    assert_eq!(run(declarations, body), [5, 11, 1, b'o'.into(), 1, 3]);
}

#[test]
fn initial_values_may_form_cycles() {
    let declarations = "typedef struct Step { int gain; constant struct Step *next; } Step;
        constant Step steps[3] = {{1, &steps[2]}, {20, 0}, {300, &steps[1]}};
        typedef struct Node { struct Node *other; int value; } Node;
        extern global Node pong;
        static global Node ping = {&pong, 4}, alone = {&alone, 6};
        global Node pong = {&ping, 5};";
    let body = "int sum = 0;
        for (constant Step *s = &steps[one - 1]; s; s = s->next) sum += s->gain;
        PUT(sum); ping.other->other->value += 10; PUT(ping.value); PUT(alone.other->other->value);";
    assert_eq!(run(declarations, body), [321, 14, 6]);
}
