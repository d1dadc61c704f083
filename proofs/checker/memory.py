"""Memory on one path: a dictionary of objects, each a tuple of bytes that is never changed.

A byte is (term, n), the nth byte of that term. An address is its object's number, shifted, plus
an offset; objects lie so far apart that no index leads from one to another.
"""
from .terms import concat, const, extract, ite, variable

OFFSET_BITS = 40


def address_of(number):
    return const(number << OFFSET_BITS, 64)


def split(address):
    return divmod(address.value, 1 << OFFSET_BITS)


def to_bytes(term):
    return tuple((term, n) for n in range(term.width // 8))


def zeros(size):
    return ((const(0, 8), 0),) * size


def unknown_bytes(size):
    return sum((to_bytes(variable(8 * min(8, size - at))) for at in range(0, size, 8)), ())


def _run(data, at):
    """How many bytes from @at on come from one term, in order."""
    term, first = data[at]
    length = 1
    while at + length < len(data) and data[at + length] == (term, first + length):
        length += 1
    return length


def from_bytes(data):
    length = _run(data, 0)
    low = extract(data[0][0], 8 * data[0][1], 8 * length)
    return low if length == len(data) else concat(from_bytes(data[length:]), low)


def choose_bytes(test, yes, no):
    """Member by member, so that an address stays a choice among constants."""
    if yes == no:
        return yes
    chosen, at = [], 0
    while at < len(yes):
        a, b = _run(yes, at), _run(no, at)
        is_filler = (yes[at][0].width == 8 and yes[at][0].op == 'const' or
                     no[at][0].width == 8 and no[at][0].op == 'const')
        end = at + (max(a, b) if is_filler else min(a, b))
        if yes[at:end] == no[at:end]:
            chosen += yes[at:end]
        else:
            chosen += to_bytes(ite(test, from_bytes(yes[at:end]), from_bytes(no[at:end])))
        at = end
    return tuple(chosen)


def choose_memory(test, yes, no):
    """An object that one path alone has made can be reached on that path alone."""
    chosen = {**no, **yes}
    for number, data in no.items():
        if chosen[number] is not data:
            chosen[number] = choose_bytes(test, chosen[number], data)
    return chosen
