// kelp.h from C++, for scripts/check-install.
#include <kelp.h>

#include <array>
#include <memory>

int main()
{
	std::array<uint8_t, 60> frame{};
	kelp_packet packet{};
	kelp_options options{};
	kelp_helper helper{ "zero", [](void *, const kelp_arg *) -> uint64_t { return 0; }, {}, {} };
	uint32_t verdict = 0;

	packet.data = frame.data();
	packet.len = frame.size();
	options.helpers = &helper;
	options.helper_count = 1;
	const std::unique_ptr<kelp, decltype(&kelp_close)> filter(
		kelp_open_expr("len = 60", 1, &options, nullptr), kelp_close);
	return !filter || kelp_run(filter.get(), &packet, 1, &verdict) || !verdict;
}
