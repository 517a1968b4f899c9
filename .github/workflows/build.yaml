# Builds the image and the charts. A tag such as v0.1.0 also publishes them, to this repository's packages.
name: build

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - name: Package the charts
        run: |
          for chart in charts/*/; do
            helm lint --strict "$chart"
            # Each broker chart has its own copy of the library.
            if [ "$chart" != charts/library/ ]; then
              helm package "$chart" --destination dist
            fi
          done
      - name: Build the image
        run: |
          docker build --tag brokerconfig .
          docker run --rm brokerconfig run --help
          docker save --output dist/image.tar brokerconfig
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          retention-days: 7

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      packages: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - name: Check the version
        run: |
          if [ ! -e "brokerconfig-${GITHUB_REF_NAME#v}.tgz" ]; then
            echo "::error::The tag $GITHUB_REF_NAME is not the version in charts/brokerconfig/Chart.yaml."
            exit 1
          fi
      - name: Push the image and the charts
        env:
          TOKEN: ${{ github.token }}
        run: |
          home="ghcr.io/${GITHUB_REPOSITORY,,}"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker load --input image.tar
          docker tag brokerconfig "$home:${GITHUB_REF_NAME#v}"
          docker push "$home:${GITHUB_REF_NAME#v}"
          for chart in ./*.tgz; do
            helm push "$chart" "oci://$home/charts"
          done
