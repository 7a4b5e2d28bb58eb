# Images and release archives. See docs/image.md.

ARCH ?= $(shell go env GOHOSTARCH)
ARCHES ?= amd64 arm64 arm
DIST ?= dist

image_tool := .tools/image
image_archive = $(DIST)/coredns-upstreams-$(VERSION)-$(1).tar

.PHONY: image images push FORCE

image: $(call image_archive,$(ARCH)) ## Write the image for ARCH (default: this machine's) to dist/

images: $(foreach arch,$(ARCHES),$(call image_archive,$(arch))) ## Write the images for amd64, arm64 and arm to dist/

push: $(if $(REPOSITORY),images) ## Push those images, as one index, to REPOSITORY=HOST/NAME
	$(if $(REPOSITORY),,$(error name the repository: make push REPOSITORY=registry.example/coredns-upstreams))
	$(image_tool) push "$$REPOSITORY:$(VERSION)" $(foreach arch,$(ARCHES),$(call image_archive,$(arch)))

# Go knows when a program is up to date, and then leaves it alone.
$(image_tool): FORCE
	GOOS= GOARCH= go build -C tools -o ../$@ ./image

.PRECIOUS: .tools/linux-%/coredns
.tools/linux-%/coredns: FORCE
	GOOS=linux GOARCH=$* GOARM=7 go build -ldflags '$(LDFLAGS)' -o $@ ./cmd/coredns

$(call image_archive,%): .tools/linux-%/coredns $(image_tool)
	@mkdir -p $(@D)
	$(image_tool) archive $< 'localhost/coredns-upstreams:$(VERSION)' $@
